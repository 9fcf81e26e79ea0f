//! A catalog in the terminal. It draws on stderr, so that stdout has only the skill that was chosen.

mod catalog;
mod registries;
mod screen;

use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use registry_client::{Error, InstallOptions, Question, Result};
use serde_json::json;

use self::catalog::{Catalog, Item};
use self::screen::Screen;
use super::changes::asked;
use super::machine::{self, Destination};
use super::roots::Roots;
use crate::context::{Context, has_terminal};
use crate::output::Exit;

const PAGE: isize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to search for at first
    query: Vec<String>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    roots: Roots,
}

enum Step {
    Stay,
    Install,
    Choose,
    Leave,
}

fn press(catalog: &mut Catalog, KeyEvent { code, modifiers, .. }: KeyEvent) -> Step {
    // AltGr comes as Control with Alt, and types a character.
    let is_control = modifiers.contains(KeyModifiers::CONTROL) && !modifiers.contains(KeyModifiers::ALT);
    match (code, is_control) {
        (KeyCode::Esc, _) | (KeyCode::Char('c' | 'd'), true) => return Step::Leave,
        (KeyCode::Enter, _) if catalog.selected().is_some() => return Step::Choose,
        (KeyCode::Char('g'), true) => return Step::Install,
        (KeyCode::Char('t'), true) => catalog.toggle(),
        (KeyCode::Tab | KeyCode::Right, _) => catalog.switch_tab(1),
        (KeyCode::BackTab | KeyCode::Left, _) => catalog.switch_tab(-1),
        (KeyCode::Down, _) | (KeyCode::Char('n'), true) => catalog.move_by(1),
        (KeyCode::Up, _) | (KeyCode::Char('p'), true) => catalog.move_by(-1),
        (KeyCode::PageDown, _) => catalog.scroll_preview(PAGE),
        (KeyCode::PageUp, _) => catalog.scroll_preview(-PAGE),
        (KeyCode::Char('u'), true) => catalog.edit_query(String::clear),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => catalog.edit_query(|query| _ = query.pop()),
        (KeyCode::Char(typed), false) => catalog.edit_query(|query| query.push(typed)),
        _ => {}
    }
    Step::Stay
}

/// Shows the catalog until a key asks for something that needs the plain terminal.
fn show(catalog: &mut Catalog) -> std::io::Result<Step> {
    let mut screen = Screen::enter()?;
    loop {
        screen.draw(catalog)?;
        while !event::poll(Duration::from_millis(30))? {
            if catalog.take_answers() {
                screen.draw(catalog)?;
            }
        }
        if let Event::Key(key) = event::read()?
            && !key.is_release()
        {
            match press(catalog, key) {
                Step::Stay => {}
                step => return Ok(step),
            }
        }
    }
}

fn install(catalog: &Catalog, destination: &Destination, context: &Context) -> Result<String> {
    let Some(Item::Offered(registry, found)) = catalog.selected() else {
        return Err(Error::failed("choose a skill on a registry's tab to install it"));
    };
    say!("Installing {} from {registry}", found.skill.name);
    let (client, spec) = (machine::client_for(&catalog.options, registry.clone())?, found.skill.name.as_str().parse()?);
    let mut answer = |question: &Question| (context.yes && !question.is_escalation) || asked(question);
    machine::in_words(destination.open(&client, &catalog.options)?.install(
        &[spec],
        &InstallOptions::default(),
        &mut answer,
    ))
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    if !has_terminal() {
        return Err(Error::failed("`browse` needs a terminal").hint("use `registry search` or `registry discover`"));
    }
    let mut catalog = Catalog::open(args.roots.options(context)?, args.query.join(" "))?;
    loop {
        match show(&mut catalog).map_err(|error| Error::failed(format!("can't use the terminal: {error}")))? {
            Step::Install => {
                let outcome = install(&catalog, &args.destination, context);
                catalog.report(outcome);
            }
            Step::Choose => break,
            Step::Leave | Step::Stay => return Ok(1),
        }
    }
    match catalog.selected() {
        Some(Item::Here(skill)) => {
            let is_unique = catalog.runtime.find(&skill.name).is_ok();
            context.show(skill, |_| {
                out!("{}", if is_unique { skill.name.as_str().into() } else { skill.path.to_string_lossy() })
            })
        }
        Some(Item::Offered(registry, found)) => {
            let mut shown = json!(found);
            shown["registry"] = json!(registry);
            context.show(&shown, |_| out!("{}", found.skill.name))
        }
        Some(Item::PutAway(name)) => context.show(&json!({ "name": name, "blocked": "disabled" }), |_| out!("{name}")),
        None => Ok(1),
    }
}
