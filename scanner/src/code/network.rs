//! The calls that go to the network, or may.

use super::Language;
use super::calls::Call;
use super::effects::{Hosts, hosts_in, reached_by};
use super::flow::Flow;
use super::syntax::Expr;
use super::value::{Mark, Value};

impl Flow<'_> {
    /// Whether a call of `get` fetches something, and doesn't just look up a key.
    pub(super) fn is_request(&self, call: &Call) -> bool {
        let is_address = |value: &Value| {
            !hosts_in(value, false).is_empty()
                || value.marks.iter().any(|mark| matches!(mark, Mark::Names(_) | Mark::Hidden))
        };
        let has_address = is_address(&call.nth(0)) || !call.named_addresses(1).is_empty();
        !call.name.contains('.') && has_address
            || (call.receiver.fields.is_empty() || call.receiver.is_client)
                && (has_address || !reached_by(call.receiver).is_empty())
    }

    pub(super) fn network(&mut self, call: &Call, may_be_bare: bool) -> Value {
        let sent = call.all();
        sent.iter().for_each(|value| self.escape(value));
        // The method can come first, as in `request("GET", url)`.
        let is_method =
            |value: &&Value| value.texts.iter().all(|text| text.bytes().all(|byte| byte.is_ascii_uppercase()));
        let first =
            call.positional().next().filter(|first| call.last == "request" && first.marks.is_empty()).filter(is_method);
        let takes_many = may_be_bare || first.is_some();
        for address in call.positional().take(if takes_many { 2 } else { 1 }) {
            let is_options =
                address.fields.iter().any(|(key, _)| !key.is_empty()) && !address.is_client && address.texts.is_empty();
            if !is_options {
                self.request(address, may_be_bare, &sent, call.line);
                address.items().for_each(|item| _ = self.connect(item, may_be_bare, &sent, call.line));
            }
        }
        for (address, may_be_bare) in call.named_addresses(1) {
            self.request(address, may_be_bare, &sent, call.line);
        }
        self.send(&reached_by(call.receiver), &Value::default(), &sent, call.line);
        let positional = call.positional().flat_map(|address| address.items().chain([address]));
        let addresses = positional.map(|address| (address, may_be_bare)).chain(call.named_addresses(1));
        let reached = addresses.flat_map(|(address, may_be_bare)| hosts_in(address, may_be_bare)).collect();
        // A connection is written to afterwards, and so are Python's `Request` and Node's `request`.
        let stays_open =
            may_be_bare || call.last == "Request" || call.last == "request" && self.language == Language::JavaScript;
        if stays_open { client(call, reached) } else { Value::default() }
    }

    /// Any URL that it is given may be connected to, and anything that it is given may go there.
    pub(super) fn unknown(&mut self, call: &Call, object: Option<&Expr>) -> Value {
        if call.last == "get" {
            return self.network(call, false);
        }
        // As in `Thread(target=work, args=(url,))`.
        let keyword = |wanted: &str| call.arguments.iter().find(|(key, _)| &**key == wanted).map(|(_, value)| value);
        if let Some((work, given)) = keyword("target").and_then(|work| work.name.as_deref()).zip(keyword("args")) {
            self.apply(work, &Value::default(), None, &given.fields, call.line);
        }
        let sent = call.all();
        let has_watched = sent.iter().any(|value| value.marks.iter().any(|mark| matches!(mark, Mark::Watched(_))));
        if has_watched && self.surroundings.only_looks(call.name) {
            return call.mix();
        }
        sent.iter().for_each(|value| self.hand_over(value, call.line));
        self.open_files(&Value::text(format!("{}(", call.name.replace("dotenv.config", "load_dotenv"))), call.line);
        let mut hosts = Hosts::new();
        let positional = call.positional().flat_map(|value| {
            let items = value.fields.iter().filter(|(key, _)| key.is_empty()).map(|(_, item)| item);
            [value].into_iter().chain(items).map(|address| (address, false))
        });
        for (address, may_be_bare) in positional.chain(call.named_addresses(3)) {
            hosts.extend(self.connect(address, may_be_bare, &sent, call.line));
        }
        for host in call.named_hosts() {
            hosts.extend(self.connect(&host, true, &sent, call.line));
        }
        let reached: Hosts = sent.iter().flat_map(|value| reached_by(value)).collect();
        self.send(&reached, &Value::default(), &sent, call.line);
        let given = Value::mix(sent[1..].iter().copied());
        if call.last.starts_with(char::is_uppercase) || call.last.starts_with("create") && !call.receiver.is_client {
            return client(call, &hosts | &reached);
        }
        // As in `request.add_header("Authorization", token)`, or `xhr.open("POST", url)`.
        if let Some(object) =
            object.filter(|_| call.last.starts_with("set") || call.last.starts_with("add") || call.last == "open")
        {
            self.grow(object, client(call, hosts.clone()));
        }
        let mut result = match () {
            _ if !hosts.is_empty() || !reached.is_empty() => Value::default(),
            _ if call.receiver.is_client => given,
            _ => call.mix(),
        };
        result.marks.remove(&Mark::Secret("*".into()));
        Value { name: Some(call.last.into()), ..result }
    }
}

/// An object that was made from a call's arguments, and that sends what it is given to `hosts`.
fn client(call: &Call, hosts: Hosts) -> Value {
    let keywords = call.arguments.iter().filter(|(key, _)| !key.is_empty()).cloned();
    let mut client = Value::collection(keywords).with_marks_of(call.all());
    client.marks.retain(|mark| *mark != Mark::Secret("*".into()));
    client.marks.extend(hosts.into_iter().map(Mark::Reaches));
    (client.name, client.is_client) = (Some(call.last.into()), true);
    client
}
