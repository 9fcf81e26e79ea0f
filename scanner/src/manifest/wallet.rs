//! Reads a `walletActions` declaration.

use registry_protocol::WalletActions;
use serde_json::Value;

use super::autorun::is_on;
use super::permissions::words;

/// A cap that can't be read is a fault: taking it for no cap would let a later version drop it unseen.
fn cap<T: std::str::FromStr>(declaration: &Value, key: &str) -> Result<Option<T>, String> {
    let Some(value) = declaration.get(key).filter(|value| !value.is_null()) else { return Ok(None) };
    let digits = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    digits.parse().map(Some).map_err(|_| format!("`walletActions.{key}` is {value}; write a whole number, in quotes"))
}

pub(super) fn read(declaration: &Value) -> Result<Option<WalletActions>, String> {
    if let Some(several) = declaration.as_array().filter(|items| items.iter().any(Value::is_object)) {
        let wallets = several.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        return Ok(wallets.into_iter().flatten().reduce(WalletActions::union));
    }
    let list = |key: &str| words(declaration.get(key)).into_iter().collect();
    let mut wallet = WalletActions::default();
    wallet.actions =
        if declaration.is_object() { list("actions") } else { words(Some(declaration)).into_iter().collect() };
    wallet.roles = list("roles");
    wallet.chains = list("chains");
    wallet.input_mints = list("inputMints");
    wallet.output_mints = list("outputMints");
    wallet.max_amount = cap(declaration, "maxAmount")?;
    wallet.max_slippage_bps = cap(declaration, "maxSlippageBps")?;
    wallet.autonomous = declaration.get("autonomous").is_some_and(is_on);
    wallet.cron = declaration.get("cron").is_some_and(is_on);
    if let Some(role) = wallet.roles.iter().find(|role| *role != "agent") {
        return Err(format!("`walletActions.roles` has `{role}`; a skill may use only the `agent` wallet"));
    }
    if wallet == WalletActions::default() {
        return Ok(None);
    }
    Ok(Some(wallet))
}
