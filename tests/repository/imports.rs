//! Imports run one way between subject folders. Files in one folder may use each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

const CRATES: [&str; 6] =
    ["src", "protocol/src", "scanner/src", "registry-client/src", "runtime/src", "registry-server/src"];

/// A module or an item, from the crate's root.
type Name = Vec<String>;

/// Each module's code, without its tests.
type Modules = BTreeMap<Name, String>;

fn read_modules(folder: &Path, name: &Name, modules: &mut Modules) {
    for child in std::fs::read_dir(folder).unwrap() {
        let path = child.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let below = [&name[..], &[stem.to_owned()]].concat();
        if path.is_dir() {
            read_modules(&path, &below, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") && stem != "tests" {
            let text = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
            let code = text.split("\nmod tests {").next().unwrap().to_owned();
            modules.insert(if ["mod", "lib", "main"].contains(&stem) { name.clone() } else { below }, code);
        }
    }
}

fn modules_of(folder: &str) -> Modules {
    let mut modules = Modules::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &Name::new(), &mut modules);
    modules
}

fn is_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(a), TokenTree::Punct(b), ..] if a.as_char() == ':' && b.as_char() == ':')
}

/// Adds each path in `tokens`, after `prefix`. `a::{b, c}` gives `a::b` and `a::c`.
fn read_paths(tokens: TokenStream, prefix: &[String], paths: &mut Vec<Name>) {
    let tokens = Vec::from_iter(tokens);
    let (mut path, mut at) = (prefix.to_vec(), 0);
    while let Some(token) = tokens.get(at) {
        at += 1;
        match token {
            // `pub(in crate::ops)` imports nothing.
            TokenTree::Group(_) if at > 1 && tokens[at - 2].to_string() == "pub" => {}
            TokenTree::Group(group) => read_paths(group.stream(), &path, paths),
            TokenTree::Ident(word) => {
                path.push(word.to_string());
                if is_separator(&tokens[at..]) {
                    at += 2;
                    continue;
                }
                paths.push(path);
            }
            _ => {}
        }
        path = prefix.to_vec();
    }
}

/// Everything of its own crate that a module names.
fn uses(module: &Name, modules: &Modules) -> Vec<Name> {
    let mut paths = Vec::new();
    read_paths(modules[module].parse().unwrap(), &[], &mut paths);
    let mut names = Vec::new();
    for path in paths.into_iter().filter(|path| path.len() > 1) {
        let supers = path.iter().take_while(|part| *part == "super").count();
        let name = match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [&module[..], &path[1..]].concat(),
            "super" => [&module[..module.len() - supers], &path[supers..]].concat(),
            _ if modules.contains_key(&[&module[..], &path[..1]].concat()) => [&module[..], &path].concat(),
            _ => continue,
        };
        names.push(name);
    }
    names
}

/// The module that has an item. One that a parent only passes on from below is followed to there.
fn home(item: &Name, modules: &Modules) -> Name {
    let depth = (0..=item.len()).rfind(|depth| modules.contains_key(&item[..*depth])).unwrap();
    let module = item[..depth].to_vec();
    let is_below =
        |name: &Name| name.len() > depth + 1 && name.starts_with(&module) && modules.contains_key(&name[..=depth]);
    match uses(&module, modules).iter().find(|name| is_below(name) && name.last() == item.get(depth)) {
        Some(source) => home(source, modules),
        None => module,
    }
}

/// Each import that closes a circle among the files and folders of one folder, where at least one folder is in it.
fn circles(modules: &Modules) -> Vec<String> {
    let mut edges: BTreeMap<(Name, Name), String> = BTreeMap::new();
    for module in modules.keys() {
        for target in BTreeSet::from_iter(uses(module, modules)).iter().map(|item| home(item, modules)) {
            let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
            // A folder's own `mod.rs` belongs with all that is in it.
            if shared < module.len().min(target.len()) {
                let example = format!("{} uses {}", module.join("::"), target.join("::"));
                edges.insert((module[..=shared].to_vec(), target[..=shared].to_vec()), example);
            }
        }
    }
    let reaches = |from: &Name, to: &Name| {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
        while let Some(next) = waiting.pop() {
            waiting.extend(edges.keys().filter(|(a, b)| a == next && seen.insert(b)).map(|(_, b)| b));
        }
        seen.contains(to)
    };
    let is_folder = |name: &Name| modules.keys().any(|other| other.len() > name.len() && other.starts_with(name));
    let closes_one = |(from, to): &(Name, Name)| (is_folder(from) || is_folder(to)) && reaches(to, from);
    edges.iter().filter(|(edge, _)| closes_one(edge)).map(|(_, example)| example.clone()).collect()
}

#[test]
fn no_subject_folder_is_in_a_circle_of_imports() {
    let mut found = Vec::new();
    for folder in CRATES {
        let modules = modules_of(folder);
        assert!(modules.len() > 5, "{folder} has moved");
        found.extend(circles(&modules).iter().map(|import| format!("{folder}: {import}")));
    }
    assert!(
        found.is_empty(),
        "these imports form circles; move what both sides need below both:\n{}",
        found.join("\n")
    );
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let with = |code: &str| {
        let files = [
            ("", "mod a; mod b; pub use a::one::Thing;"),
            ("a", "pub mod one;"),
            ("a one", "use crate::b::Other;"),
            ("b", code),
        ];
        circles(
            &files.map(|(name, code)| (name.split_whitespace().map(str::to_owned).collect(), code.to_owned())).into(),
        )
    };
    for code in
        ["use crate::{x, a::{one::Thing}};", "use super::a;", "use crate::Thing;", "fn f() { m!(crate::a::g()) }"]
    {
        assert_eq!(with(code).len(), 2, "{code}");
    }
    assert!(with("// crate::a\npub(in crate::a) struct Other;").is_empty());
}

#[test]
fn only_the_servers_http_side_knows_of_http() {
    let faces = ["adapters", "api", "cli", "http", "jobs", "serve", "web"];
    let modules = modules_of("registry-server/src");
    let users = modules.iter().filter(|(_, code)| code.contains("actix_web")).map(|(name, _)| name.join("::"));
    let (allowed, others): (Vec<_>, Vec<_>) = users.partition(|name| faces.contains(&name.split("::").next().unwrap()));
    assert!(!allowed.is_empty() && others.is_empty(), "{others:?}");
}
