//! CSV that a spreadsheet shows as text.

use crate::error::{Error, Result};

/// Excel needs the byte order mark to read UTF-8.
pub(crate) fn heading(columns: &str) -> Vec<u8> {
    format!("\u{feff}{columns}\n").into_bytes()
}

pub(crate) fn time(milliseconds: i64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds).map(|time| time.to_string()).unwrap_or_default()
}

/// A spreadsheet runs a cell that starts like a formula.
fn inert(text: &str) -> String {
    format!("{}{}", if text.starts_with(['=', '+', '-', '@']) { "'" } else { "" }, registry_protocol::visible(text))
}

pub(crate) fn rows<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<Vec<u8>> {
    let mut csv = ::csv::Writer::from_writer(Vec::new());
    for row in rows {
        csv.write_record(row.map(|cell| inert(&cell))).map_err(Error::internal)?;
    }
    csv.into_inner().map_err(Error::internal)
}
