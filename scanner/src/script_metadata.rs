//! The block in which a Python script lists its packages, as PEP 723 has it.

use toml::Table;

/// The line where the block starts, and its TOML. None if the script has none.
fn block(script: &str) -> Option<(u32, String)> {
    // To Python, a lone carriage return ends a line too.
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = (1..).zip(script.lines());
    let (start, _) = lines.find(|(_, line)| line.trim_end() == "# /// script")?;
    let comments = lines.map_while(|(_, line)| line.strip_prefix('#'));
    let content: Vec<_> = comments.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    let end = content.iter().rposition(|line| line.trim_end() == "///")?;
    Some((start, content[..end].join("\n")))
}

/// What a script's inline metadata says about packages.
#[doc(hidden)]
#[derive(Debug, Default, PartialEq)]
pub struct ScriptMetadata {
    /// Where the block starts.
    pub line: u32,
    /// Each requirement, as it is written.
    pub dependencies: Vec<String>,
    /// What else an installer would go by: the tools' settings, or the whole block if it is not valid.
    pub rest: Option<String>,
}

impl ScriptMetadata {
    /// None if the script has no such block.
    pub fn of(script: &str) -> Option<Self> {
        let (line, text) = block(script)?;
        let Ok(mut table) = text.parse::<Table>() else {
            return Some(Self { line, dependencies: Vec::new(), rest: Some(text) });
        };
        let Ok(dependencies) = table.remove("dependencies").map_or(Ok(Vec::new()), toml::Value::try_into) else {
            return Some(Self { line, dependencies: Vec::new(), rest: Some(text) });
        };
        Some(Self { line, dependencies, rest: table.get("tool").map(ToString::to_string) })
    }
}
