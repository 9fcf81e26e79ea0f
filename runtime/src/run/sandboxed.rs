//! Gives a sandbox what a skill was granted, runs the script in it, and collects what came of that.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Finished, Run, advice};
use crate::grant::{Ecosystem, Grant, Power, Refusal};
use crate::granting::package_ids;
use crate::packages::Builder;
use crate::proxy::{Proxy, Rules, Secret, Serving, placeholder};
use crate::records::Recording;
use crate::sandbox::process::Tail;
use crate::sandbox::programs::{Program, name_in};
use crate::sandbox::{Backend, Cell, Choice};
use crate::writes::{Applied, Layer, Protected};
use crate::{Error, Result, Standing};

/// Any other program is mounted only if the skill requires it, which a person sees when they install it.
const INTERPRETERS: &str = "python node bash sh zsh fish ruby perl php lua deno bun tsx pwsh Rscript";
/// No signature or digest covers what is at these names.
const UNCHECKED: [&str; 3] = [".git", ".clawhub", ".DS_Store"];

/// Gives the script its secrets: a plain one as it is, and a placeholder for any other.
fn add_secrets(cell: &mut Cell, grant: &Grant, values: &BTreeMap<String, String>) -> Result<Vec<Secret>> {
    let mut secrets = Vec::new();
    for (variable, value) in values {
        let is_plain = grant.covers(&Power::PlainSecret(variable.clone()));
        let shown = if is_plain { value.clone() } else { placeholder()? };
        for bound in grant.secrets().filter(|bound| bound.variable == *variable) {
            // A value that was read from a file often ends in a line break.
            let value = value.trim().to_owned();
            if value.contains(char::is_control) {
                return Err(Error::failed(format!(
                    "the value of {variable} has several lines, so no request can carry it"
                ))
                .hint("if the script signs with it, grant it with --secret-plain"));
            }
            secrets.push(Secret { bound: bound.clone(), value, placeholder: shown.clone() });
        }
        cell.variables.insert(variable.clone(), shown);
        cell.secret_variables.push(variable.clone());
    }
    Ok(secrets)
}

/// A script can spell a plain secret into the name of a host or a file.
fn without_secrets(refusal: Refusal, values: &BTreeMap<String, String>) -> Refusal {
    let message = refusal.message.to_lowercase();
    match values.iter().find(|(_, value)| value.trim().len() >= 6 && message.contains(&value.trim().to_lowercase())) {
        Some((variable, _)) => {
            Refusal::new(format!("a host or a file was refused whose name has the value of {variable}"), None)
        }
        None => refusal,
    }
}

impl Run<'_> {
    fn private_folders(&self) -> Vec<PathBuf> {
        let (runtime, client) = (self.runtime, &self.settings.client);
        vec![runtime.home.clone(), runtime.workspace.clone(), client.state_folder().to_owned()]
    }

    /// Mounts the programs that the skill requires, and gives the script's interpreter as the sandbox has it.
    fn add_programs(&self, cell: &mut Cell, mut interpreter: Vec<String>) -> (Vec<String>, Option<Program>) {
        let (finder, declared) = (self.runtime.finder(), &self.skill.declared);
        let words = self.script.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let called: BTreeSet<_> = words.filter(|word| ["python3", "python", "node"].contains(word)).collect();
        let any = declared.any_programs.iter().find(|name| finder.find(name).is_some());
        let mut required = declared.programs.iter().chain(any);
        for name in required.clone().map(String::as_str).chain(called) {
            finder.find(name).inspect(|program| cell.provide(program));
        }
        // A path that the script names is never mounted, or a skill could choose what it sees.
        let first = PathBuf::from(&interpreter[0]);
        let is_by_name = first.is_relative() || first.ends_with("env");
        if !is_by_name && finder.is_system(&first) && first.is_file() {
            return (interpreter, Some(Program::of_system(first)));
        }
        let name = name_in(&interpreter).to_owned();
        let language = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if !INTERPRETERS.split(' ').any(|known| known == language) && !required.any(|program| *program == name) {
            return (interpreter, None);
        }
        let program = finder.find(&name).inspect(|program| cell.provide(program));
        if !is_by_name && program.is_some() {
            interpreter[0] = name;
        }
        (interpreter, program)
    }

    fn add_packages(&self, cell: &mut Cell, backend: &Backend, grant: &Grant, mut own: Option<Program>) -> Result<()> {
        let (client, finder) = (&self.settings.client, self.runtime.finder());
        let builder = Builder {
            client,
            backend,
            finder: &finder,
            indexes: &self.settings.skills.run.indexes,
            skill: &self.skill.name,
            grant,
            requirements: self.skill.contents.of_script(&self.script.path).collect(),
            private: self.private_folders(),
            notify: &self.options.notify.unwrap_or(|_| ()),
        };
        for (ecosystem, language, default) in [(Ecosystem::Pip, "python", "python3"), (Ecosystem::Npm, "node", "node")]
        {
            if grant.packages().all(|package| package.ecosystem != ecosystem) {
                continue;
            }
            let is_its = |program: &mut Program| {
                program.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(language))
            };
            let interpreter = own.take_if(is_its).or_else(|| finder.find(default)).ok_or_else(|| {
                Error::failed(format!("`{default}` is not on your PATH, and the granted packages need it"))
                    .hint("install it")
            })?;
            let environment = builder.environment(ecosystem, &interpreter)?;
            let ids = environment.packages.iter().flat_map(|package| package_ids(package)).collect();
            client.deny_list(&self.runtime.workspace)?.check("a package that the granted ones depend on", ids)?;
            cell.provide(&interpreter);
            environment.add_to(cell);
        }
        Ok(())
    }

    fn cell(&self, grant: &Grant) -> Result<(Cell, Backend)> {
        let (settings, folder) = (&self.settings, &self.skill.path);
        if self.runtime.home.starts_with(folder) {
            return Err(Error::failed(format!(
                "{} holds your home folder, so no sandbox may see it",
                folder.display()
            )));
        }
        if !grant.is_empty() && self.script.path.split('/').any(|part| UNCHECKED.contains(&part)) {
            return Err(Error::failed(format!("`{}` is no part of the skill that the grant is for", self.script.path)));
        }
        let mut interpreter = self.script.sandboxed_interpreter();
        let backend = Backend::choose(&Choice {
            only: settings.skills.run.sandbox,
            image: settings.docker.image.as_deref(),
            interpreter: name_in(&interpreter),
            cache: settings.client.cache_folder(),
        })?;
        backend.check(grant)?;

        let mut cell = Cell::new(&backend, settings.skills.run.limits());
        cell.variables.extend(settings.docker.env.clone());
        (cell.directory, cell.private) = (cell.show(folder, "/skill"), self.private_folders());
        if backend.uses_host_programs() {
            let program;
            (interpreter, program) = self.add_programs(&mut cell, interpreter);
            self.add_packages(&mut cell, &backend, grant, program)?;
        }
        let (read, write) = grant.folders();
        let mut script = Path::new(".").join(&self.script.path);
        if !read.is_empty() || !write.is_empty() {
            let skill = std::mem::replace(&mut cell.directory, self.runtime.workspace.clone());
            script = skill.join(&self.script.path);
            cell.variables.insert("SKILL_DIR".to_owned(), skill.display().to_string());
            for path in &read {
                cell.show(path, path);
            }
            (cell.writable, cell.has_user_folders) = (write, true);
            cell.copies = settings.skills.run.overlay == Some(false);
        }
        cell.words = [interpreter, vec![script.display().to_string()], self.options.arguments.clone()].concat();
        Ok((cell, backend))
    }

    fn protected(&self, writable: &[PathBuf]) -> Protected {
        let runtime = self.runtime;
        let skills: Vec<_> = runtime.found.iter().map(|(path, _)| path.as_path()).collect();
        let roots: Vec<_> = runtime.roots().iter().map(|root| root.path.as_path()).collect();
        let above = writable.iter().chain([&runtime.workspace]).flat_map(|folder| folder.ancestors());
        let projects = above.filter(|folder| folder.join(".git").exists());
        Protected::new(
            &roots,
            &skills,
            &projects.chain([runtime.workspace.as_path(), &runtime.home]).collect(),
            writable,
        )
    }

    pub(super) fn in_sandbox(
        mut self,
        standing: &Standing,
        out: &mut dyn Write,
        err: &mut dyn Write,
    ) -> Result<Finished> {
        let (grant, values) = (&standing.granted, standing.secret_values(&self.settings)?);
        let (mut cell, backend) = self.cell(grant)?;
        let rules = Rules {
            hosts: grant.hosts().cloned().collect(),
            secrets: add_secrets(&mut cell, grant, &values)?,
            ..Rules::default()
        };
        let (writable, room, started) = (cell.writable.clone(), cell.limits.scratch_bytes, SystemTime::now());
        let recording = Recording::start(&self.settings.client, &self.skill, &self.script.path, Some(backend.kind))?;

        // With no host, the proxy only finds out which ones the script wants.
        let (process, layers, proxy) = if backend.uses_host_programs() && (self.options.sandbox || !grant.is_empty()) {
            let (process, layers, proxy) = Proxy::open(cell, rules)?;
            (process, layers, Some(proxy))
        } else {
            (cell.open()?.process, Vec::new(), None)
        };
        let layers =
            writable.iter().zip(layers).map(|(folder, layer)| Layer::new(folder, layer)).collect::<Result<Vec<_>>>()?;
        let mut err = Tail::new(err);
        let outcome = process.wait(self.timeout(), self.options.input.take(), [out, &mut err]);

        let traffic = proxy.map(Serving::finish).unwrap_or_default();
        let mut applied = Applied { written: Vec::new(), left: Vec::new(), room, started };
        if outcome.is_ok() {
            let protected = LazyCell::new(|| self.protected(&writable));
            for layer in &layers {
                layer.apply(&protected, &mut applied);
            }
        }
        let code = outcome.as_ref().ok().copied().flatten();
        let mut refused: Vec<_> = traffic.refused.into_iter().map(|it| without_secrets(it, &values)).collect();
        refused.extend(standing.suspended.iter().cloned());
        refused.extend(advice::unset_secrets(grant, &values));
        if code != Some(0) {
            refused.extend(self.likely_causes(standing, &err.text(), &refused));
        }
        let hosts = Vec::from_iter(traffic.reached);
        // A file's name may be an argument, so the record has only the cause.
        let causes = BTreeSet::from_iter(applied.left.iter().map(|(_, cause)| cause));
        let left = causes.into_iter().map(|cause| Refusal::new(format!("a file was left as it was: {cause}"), None));
        recording.finish(&self.settings.client, &hosts, &Vec::from_iter(refused.iter().cloned().chain(left)), code)?;
        refused.extend(applied.refusals().into_iter().map(|refusal| without_secrets(refusal, &values)));
        refused.extend(self.arguments_out_of_reach(grant, code == Some(0)));
        match outcome {
            Ok(code) => Ok(Finished { code, sandbox: Some(backend.kind), hosts, written: applied.written, refused }),
            Err(mut error) => {
                if !writable.is_empty() {
                    error.message += "; nothing that it wrote was kept";
                }
                error.message.extend(refused.iter().map(|refusal| format!("\nrefused: {}", refusal.message)));
                let remedies = Grant::allowing(&refused);
                if !remedies.is_empty() {
                    error.message += &format!("\nif it should have that, run: {}", remedies.command(&self.skill.name));
                }
                Err(error)
            }
        }
    }
}
