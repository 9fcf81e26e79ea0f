//! Parsed values for the content rules to read, since YAML and JSON escapes can hide them in the raw text.

use memchr::memmem;
use registry_protocol::SkillPath;
use serde_json::Value;

use super::frontmatter::Document;
use crate::decode::line_at;

/// How far into a file a value's line is looked for.
const SEARCHED_BYTES: usize = 64 << 10;

pub(crate) struct Snippet {
    pub(crate) path: SkillPath,
    pub(crate) line: u32,
    pub(crate) text: String,
    /// Whether it is part of a hook, an MCP server or an inline command.
    pub(crate) runs: bool,
    pub(crate) starts_program: bool,
    /// Whether the file has exactly this text, with no escapes.
    pub(crate) is_plain: bool,
}

pub(super) struct Collector<'a> {
    pub(super) path: &'a SkillPath,
    pub(super) bytes: &'a [u8],
    pub(super) snippets: &'a mut Vec<Snippet>,
}

impl Collector<'_> {
    /// The line where the text's start is written plainly, or else that of its section.
    fn line_of(&self, text: &str, runs: bool) -> u32 {
        let start = text.trim_start().split(['\n', '"', '\\']).next().unwrap_or_default().trim_end();
        let searched = &self.bytes[..self.bytes.len().min(SEARCHED_BYTES)];
        if !start.is_empty()
            && let Some(at) = memmem::find(searched, &start.as_bytes()[..start.len().min(60)])
        {
            return line_at(searched, at);
        }
        if runs {
            for section in ["hooks", "mcpServers"] {
                if let Some(at) = memmem::find(searched, section.as_bytes()) {
                    return line_at(searched, at);
                }
            }
        }
        1
    }

    fn add(&mut self, text: &str, runs: bool, starts_program: bool) {
        let is_searched = self.snippets.len() < 5000;
        let line = if is_searched { self.line_of(text, runs) } else { 1 };
        let is_plain = is_searched && self.is_written_plainly(text);
        self.snippets.push(Snippet {
            path: self.path.clone(),
            line,
            text: text.to_owned(),
            runs,
            starts_program,
            is_plain,
        });
    }

    fn is_written_plainly(&self, text: &str) -> bool {
        memmem::find(&self.bytes[..self.bytes.len().min(SEARCHED_BYTES)], text.as_bytes()).is_some()
    }

    pub(super) fn command(&mut self, text: &str) {
        self.add(text, true, true);
    }

    pub(super) fn frontmatter(&mut self, document: &Document) {
        for (key, value) in document.general_fields().flatten() {
            self.field(key, value, false);
        }
    }

    fn field(&mut self, key: &str, value: &Value, runs: bool) {
        match value {
            Value::String(text) if runs && key == "command" => self.command(text),
            _ => self.settings(value, runs || matches!(key, "hooks" | "mcpServers")),
        }
    }

    pub(super) fn settings(&mut self, value: &Value, runs: bool) {
        match value {
            Value::String(text) if runs || !self.is_written_plainly(text) => self.add(text, runs, false),
            Value::Array(items) => {
                for item in items {
                    self.settings(item, runs);
                }
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.field(key, value, runs);
                }
                // A command and its arguments also read as one line.
                if let (Some(command), Some(arguments)) = (value["command"].as_str(), value["args"].as_array()) {
                    let words: Vec<_> =
                        [command].into_iter().chain(arguments.iter().filter_map(Value::as_str)).collect();
                    let line = self.snippets.last().map_or(1, |last| last.line);
                    self.snippets.push(Snippet {
                        path: self.path.clone(),
                        line,
                        text: words.join(" "),
                        runs,
                        starts_program: false,
                        is_plain: false,
                    });
                }
            }
            _ => {}
        }
    }
}
