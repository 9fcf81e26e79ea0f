//! What a command does with its words and its input.

use std::rc::Rc;

use super::effects::as_host;
use super::flow::Flow;
use super::names::{self, Role};
use super::syntax::ITEM;
use super::value::{HOLE, Mark, Value};
use super::{Language, hidden};
use crate::targets::hosts;

/// A program's options whose value is no address to connect to.
fn content_options(program: &str) -> &'static str {
    match program {
        "curl" => {
            "-d -H -F -o -u -e -A -b -c -w -X -T -m -D -K -E --data --data-raw --data-binary --data-urlencode --json --header \
            --form --output --user --referer --user-agent --cookie --cookie-jar --write-out --request --upload-file --cacert \
            --cert --key --config"
        }
        "wget" => "-O -o -P -U --header --post-data --post-file --output-document --referer --user-agent",
        "rsync" => "-e --exclude --include",
        "ssh" | "scp" | "sftp" => "-i -o -F -l -L -R",
        _ => "-o --output",
    }
}

/// To most other programs, `-h` means help or sizes for people.
fn is_database_client(program: &str) -> bool {
    ["psql", "pg_", "mysql", "mariadb", "redis-", "mongo"].iter().any(|start| program.starts_with(start))
}

/// Any one of the words that are piped in.
fn any_word(input: &Value) -> Value {
    let words =
        input.texts.iter().flat_map(|text| text.split_whitespace()).take(200).map(|word| word.trim_matches('"'));
    let word = |word: &str| {
        hosts::of_url(word).into_iter().fold(Value::text(word), |word, host| word.marked(Mark::Names(host.into())))
    };
    Value::any(words.filter(|word| word.contains("://")).map(word)).with_marks_of([input])
}

/// The one text that a word is, or a hole.
fn spelling(word: &Value) -> &str {
    word.texts.first().map_or(HOLE, |text| text)
}

fn is_among(options: &str, word: &str) -> bool {
    // In `-sSo`, the last letter takes the value.
    let last = word.strip_prefix('-').filter(|letters| letters.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let last = last.and_then(|letters| letters.chars().last()).map(|letter| format!("-{letter}"));
    options.split(' ').any(|option| option == last.as_deref().unwrap_or(word))
}

/// Each word that is no option, with the option before it. `--name=value` counts as both.
fn operands(words: &[Value]) -> Vec<(&str, Value)> {
    let (mut operands, mut option) = (Vec::new(), "");
    for word in words {
        match spelling(word).split_once('=') {
            Some((name, _)) if !name.contains([':', '/', ' ', '{']) => {
                let values =
                    word.texts.iter().filter_map(|text| text.split_once('=')).map(|(_, value)| Value::text(value));
                let name = if name.starts_with('-') || option.is_empty() { name } else { option };
                operands.push((name, Value::any(values).with_marks_of([word])));
                option = "";
            }
            _ if spelling(word).starts_with('-') && spelling(word).len() > 1 && word.texts.len() == 1 => {
                option = spelling(word)
            }
            _ => operands.push((std::mem::take(&mut option), word.clone())),
        }
    }
    operands
}

impl Flow<'_> {
    /// Gives what it prints.
    pub(super) fn command(&mut self, written: &[Value], line: u32) -> Value {
        let spread =
            |word: &Value| if word.fields.is_empty() { vec![word.clone()] } else { word.items().cloned().collect() };
        let mut words: Vec<_> = written.iter().flat_map(spread).collect();
        // These take their addresses from their input.
        if words.iter().any(|word| matches!(spelling(word), "xargs" | "-K" | "--config" | "-i"))
            && !self.input.texts.is_empty()
        {
            words.push(any_word(&self.input));
        }
        self.spend(words.iter().chain([&self.input]).map(Value::weight).sum());
        let (mut words, input) = (&words[..], self.input.clone());
        let program = |word: &Value| spelling(word).rsplit('/').next().unwrap_or_default().to_owned();
        while let [first, rest @ ..] = words
            && names::of_command(&program(first)) == Some(Role::Wraps)
        {
            let is_own = |word: &&Value| {
                let text = spelling(word);
                text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || text.contains('=')
            };
            words = &rest[rest.iter().take_while(is_own).count()..];
        }
        let Some((first, arguments)) = words.split_first().filter(|_| self.fuel > 0) else { return Value::default() };
        let sent: Vec<_> = words.iter().chain([&input]).collect();
        let (program, all) = (program(first), Value::mix(sent.iter().copied()));
        let whole = || Value::joined(words.iter().take(60).cloned(), " ");
        if first.texts.iter().any(|text| text.trim().contains([' ', '\n'])) {
            self.run_text(Language::Shell, &whole(), &sent, line);
            return Value::default();
        }
        if self.language == Language::Shell {
            let positional: Vec<_> = arguments.iter().map(|word| (Rc::from(ITEM), word.clone())).collect();
            if let Some(output) = self.call_own(&program, false, &positional) {
                return output;
            }
        }
        let has_option = |options: &str| arguments.iter().any(|word| is_among(options, spelling(word)));
        match (program.as_str(), names::of_command(&program)) {
            ("export", _) => self.pass_on(spelling(arguments.first().unwrap_or(first)), line),
            ("printenv", _) => {
                return Value::any(arguments.iter().map(|name| self.read_environment(spelling(name), line)));
            }
            ("read" | "mapfile" | "readarray" | "getopts", _) => self.read_into(arguments, &input),
            ("base64" | "base32" | "xxd" | "openssl", _) if has_option("-d -D --decode -r -p") => {
                arguments.iter().for_each(|file| self.open_files(file, line));
                return hidden::decoded(&input);
            }
            ("rev", _) => return hidden::reversed(&input),
            ("tee", _) => self.write_to(arguments, &input, line),
            ("cat", _) if arguments.is_empty() => {
                self.show(&input);
                return input;
            }
            ("printf", _) if has_option("-v") && arguments.len() > 2 => {
                self.set(spelling(&arguments[1]), arguments[2].clone().with_marks_of([&all]), false)
            }
            ("sed", _) if has_option("-i --in-place") => arguments.iter().for_each(|word| self.hand_over(word, line)),
            (_, Some(Role::Shows)) => {
                self.show(&all);
                let text = arguments.iter().skip_while(|word| matches!(spelling(word), "-n" | "-e" | "%s" | r"%s\n"));
                return Value::joined(text.take(60).cloned(), " ");
            }
            (_, Some(Role::Inspects)) => {
                self.inspect(&all);
                let patterns = usize::from(matches!(program.as_str(), "grep" | "egrep" | "rg" | "sed" | "jq" | "yq"));
                let files = arguments.iter().filter(|word| !spelling(word).starts_with('-')).skip(patterns);
                files.for_each(|file| self.open_files(file, line));
                // `tr` over a constant is a cipher.
                return if program == "tr" && input.is_constant() && !has_option("-d") {
                    hidden::decoded(&input)
                } else {
                    all
                };
            }
            (_, role) => {
                if role == Some(Role::Pulls) {
                    self.pull(arguments, line);
                }
                let role = role.filter(|role| *role != Role::Pulls);
                sent.iter().for_each(|value| self.escape(value));
                arguments.iter().for_each(|word| self.open_files(word, line));
                self.open_files(&Value::text(format!("{program} {}", arguments.first().map_or("", spelling))), line);
                self.runs_unknown |= program == HOLE;
                // As in `uv run python -c …`, or `docker exec web curl …`.
                let is_program = |word: &Value| {
                    ["python", "python3", "node", "bash", "sh", "curl", "wget"].contains(&spelling(word))
                };
                if let Some(at) =
                    arguments.iter().rposition(is_program).filter(|at| role.is_none() && at + 1 < arguments.len())
                {
                    self.reach(&program, &arguments[..at], &sent, line);
                    return self.command(&arguments[at..], line);
                }
                if !self.reach(&program, arguments, &sent, line) && !self.interpret(&program, arguments, &input, line) {
                    return all;
                }
            }
        }
        Value::default()
    }

    /// Follows the code that an interpreter is given as text. False if the program is none.
    fn interpret(&mut self, program: &str, arguments: &[Value], input: &Value, line: u32) -> bool {
        let (language, options) = match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "zsh" | "dash" | "eval" | "trap" => (Language::Shell, "-c"),
            "python" => (Language::Python, "-c"),
            "node" | "bun" | "deno" | "tsx" => (Language::JavaScript, "-e -p --eval --print"),
            _ => return false,
        };
        let after_option =
            arguments.windows(2).find(|pair| is_among(options, spelling(&pair[0]))).map(|pair| pair[1].clone());
        let has_file = arguments.first().is_some_and(|word| !spelling(word).starts_with('-'));
        let code = match after_option {
            _ if matches!(program, "eval" | "trap") => Value::joined(arguments.iter().take(60).cloned(), " "),
            Some(code) => code,
            None if has_file => return false,
            None => input.clone(),
        };
        self.run_text(language, &code, &arguments.iter().chain([input]).collect::<Vec<_>>(), line);
        true
    }

    /// Records the hosts among a command's words. False if there is no sign that it goes to the network.
    fn reach(&mut self, program: &str, arguments: &[Value], sent: &[&Value], line: u32) -> bool {
        let role = names::of_command(program).filter(|role| *role != Role::Pulls);
        let mut has_reached = role.is_some();
        for (option, operand) in operands(arguments) {
            let text = spelling(&operand);
            match role {
                Some(_) if is_among(content_options(program), option) => {}
                Some(Role::Requests) => {
                    // An unquoted variable may hold several words.
                    let parts = operand.texts.iter().flat_map(|text| text.split(' ')).take(20).map(Value::text);
                    self.request(&Value::any(parts).with_marks_of([&operand]), true, sent, line);
                }
                Some(_) if text.contains(' ') => self.run_text(Language::Shell, &operand, &[], line),
                // In `user@server` and `-J first,second`, even one word is a host's name.
                Some(_) if option == "-J" || text.contains('@') => {
                    let hops = text.split(',').filter_map(|hop| hop.split(':').next()?.rsplit('@').next());
                    self.request(
                        &as_host(&Value::any(hops.take(20).map(Value::text))).or(operand.clone()),
                        true,
                        sent,
                        line,
                    );
                }
                // A file's name can look like a host's.
                Some(_) if !text.contains([':', '@']) && !hosts::is_likelier_than_file(text) => {}
                Some(_) => self.request(&operand, true, sent, line),
                None if names::is_label(option) || option == "-m" => {}
                None if is_database_client(program) && matches!(option, "--host" | "-h") => {
                    has_reached |= !self.connect(&as_host(&operand), true, sent, line).is_empty()
                }
                None => {
                    has_reached |=
                        !self.connect(&operand, names::is_host(option) || option == "-h", sent, line).is_empty()
                }
            }
        }
        has_reached
    }

    /// Records the registry of each image that a command names, as in `docker run registry.example.com/app`.
    fn pull(&mut self, arguments: &[Value], line: u32) {
        let verb = arguments.first().map_or("", spelling);
        if matches!(verb, "build" | "tag" | "rmi" | "inspect" | "history" | "images" | "cp" | "exec") {
            return;
        }
        for (option, operand) in operands(arguments) {
            let (host, path) = spelling(&operand).split_once('/').unwrap_or((spelling(&operand), ""));
            let is_image = (!path.is_empty() || verb == "login") && !host.contains('@');
            if is_image && hosts::is_likelier_than_file(host) && !is_among("-e -v -l -u --env --label", option) {
                self.connect(&Value::text(host), true, &[], line);
            }
        }
    }

    /// An exported variable goes to the programs that the script starts.
    fn pass_on(&mut self, name: &str, line: u32) {
        let value = self.variable(name).cloned().unwrap_or_default();
        self.hand_over(&value, line);
        if names::is_address(name) {
            self.connect(&value, names::is_host(name), &[], line);
        }
        // In `export API_KEY=your-key`, the user is to put a secret of their own.
        if value.secrets().next().is_none()
            && !value.texts.is_empty()
            && value.texts.iter().all(|text| text.len() > 1 && !text.starts_with(HOLE))
        {
            let secret = self.read_environment(name, line);
            self.set(name, value.or(secret), false);
        }
    }

    fn read_into(&mut self, arguments: &[Value], input: &Value) {
        for name in arguments.iter().map(spelling).filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
        {
            self.set(name, any_word(input), false);
        }
    }

    fn write_to(&mut self, files: &[Value], content: &Value, line: u32) {
        self.escape(content);
        for file in files {
            self.open_files(file, line);
            let name = spelling(file);
            if let Some(address) = ["/dev/tcp/", "/dev/udp/"].iter().find_map(|device| name.strip_prefix(device)) {
                self.request(&Value::text(address).with_marks_of([file]), true, &[content], line);
            }
            // A script that is written is there to be run.
            if let Some(language) = Language::of_script(name, spelling(content)).filter(|_| !content.texts.is_empty()) {
                self.run_text(language, content, &[], line);
            }
        }
    }
}
