//! The packages that a skill needs without declaring them: those that it imports, or says to install.

use std::sync::LazyLock;

use regex::Regex;

use super::Requirement;
use crate::grant::{Ecosystem, Package};

/// Anyone can publish a package under a module's name, so only modules whose package is well known are offered.
const SAME_NAME: &str = "aiohttp anthropic boto3 click defusedxml duckdb httpx imageio jinja2 jsonschema lxml markdown \
    markitdown matplotlib networkx numpy openai openpyxl pandas pdf2image pdfplumber playwright polars pyarrow pydantic \
    pypdf pypdfium2 pytesseract reportlab requests rich scipy seaborn six tabulate tqdm typer urllib3 xlsxwriter";
const OTHER_NAME: [(&str, &str); 10] = [
    ("PIL", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("cv2", "opencv-python-headless"),
    ("dateutil", "python-dateutil"),
    ("docx", "python-docx"),
    ("dotenv", "python-dotenv"),
    ("fitz", "pymupdf"),
    ("pptx", "python-pptx"),
    ("sklearn", "scikit-learn"),
    ("yaml", "pyyaml"),
];

pub(crate) fn package_of_module(module: &str) -> Option<Package> {
    let other = OTHER_NAME.iter().find(|(known, _)| *known == module).map(|(_, package)| *package);
    Package::new(Ecosystem::Pip, other.or_else(|| SAME_NAME.split(' ').find(|known| *known == module))?)
}

/// From a Python script's imports, and from commands such as `pip install NAME` in any text.
pub(crate) fn mentioned(text: &str, is_python: bool) -> Vec<Package> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^[ \t]*(?:from|import) (\w+(?:, ?\w+)*)").expect("it is valid"));
    static INSTALL: LazyLock<Regex> = LazyLock::new(|| {
        // Only a command that stands alone or in backticks has a known end.
        Regex::new(r"(?mR)(?:^|`|: )[ \t$]*(?:python3? -m |uv )?(pip3?|npm) (?:install|i) ([^`#&|;\r\n]+)")
            .expect("it is valid")
    });
    let mut packages = Vec::new();
    if is_python {
        for import in IMPORT.captures_iter(text) {
            packages.extend(import[1].split([',', ' ']).filter_map(package_of_module));
        }
    }
    for command in INSTALL.captures_iter(text) {
        let ecosystem = if &command[1] == "npm" { Ecosystem::Npm } else { Ecosystem::Pip };
        let is_plain = |word: &&str| {
            !["-g", "--global", "-U", "--upgrade", "--user", "-q", "--break-system-packages"].contains(word)
        };
        let words = command[2].split_whitespace().filter(is_plain).map(|word| word.trim_matches(['"', '\'']));
        packages.extend(words.map_while(|word| Requirement::parse(ecosystem, word)).map(|it| it.package));
    }
    packages
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_known_modules_and_whole_commands_name_a_package() {
        let text = "import os\nfrom PIL import Image\nimport helper\n# Requires: pip install a 'b>=1' # c\n\
            Run `npm install -g @x/y` first. You can pip install anything you like.\npip install -r d\n";
        let found: Vec<_> = super::mentioned(text, true).iter().map(ToString::to_string).collect();
        assert_eq!(found, ["pip:pillow", "pip:a", "pip:b", "npm:@x/y"]);
    }
}
