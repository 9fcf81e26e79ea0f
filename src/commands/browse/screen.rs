//! Draws the catalog. All text passes `visible`, so no skill can move the cursor.

use std::io::{self, BufWriter, Stderr};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use ratatui::crossterm::{cursor, execute};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Padding, Paragraph, Row, Table, TableState, Tabs, Wrap};
use ratatui::{Frame, Terminal};
use registry_protocol::visible;

use super::catalog::Catalog;

const KEYS: &str = " Enter print · Tab source · ^G install · ^T on/off · PgDn more · Esc leave";
/// In columns. Below it, the preview goes under the list.
const SIDE_BY_SIDE: u16 = 76;

/// The terminal is as it was once this is dropped.
pub(super) struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stderr>>>,
    table: TableState,
}

fn shown(text: &str) -> String {
    visible(text).replace('\t', " ")
}

fn draw_list(frame: &mut Frame, area: Rect, catalog: &Catalog, state: &mut TableState) {
    let rows = catalog.rows.iter().map(|row| {
        let mark = Line::from(shown(&row.mark)).right_aligned();
        let mark = match row.mark.as_str() {
            "ready" | "installed" => mark.green(),
            "revoked" => mark.red(),
            "related" => mark.dim(),
            _ => mark.yellow(),
        };
        Row::new([Line::from(shown(&row.name)), mark])
    });
    let marks = catalog.rows.iter().map(|row| row.mark.len()).max().unwrap_or(0) as u16;
    let table =
        Table::new(rows, [Fill(1), Length(marks)]).row_highlight_style(Style::new().reversed()).highlight_symbol("> ");
    state.select((!catalog.rows.is_empty()).then_some(catalog.place));
    frame.render_stateful_widget(table.block(Block::bordered().title(format!(" {} ", catalog.heading))), area, state);
}

fn draw_preview(frame: &mut Frame, area: Rect, catalog: &Catalog) {
    let mut lines = Vec::new();
    for (place, text) in catalog.preview.iter().enumerate() {
        let style = if place == 0 { Style::new().bold() } else { Style::new() };
        lines.extend(text.trim_end().split('\n').map(|line| Line::styled(shown(line), style)));
    }
    let preview = Paragraph::new(lines).wrap(Wrap { trim: false }).scroll((catalog.scroll, 0));
    frame.render_widget(preview.block(Block::bordered().padding(Padding::horizontal(1))), area);
}

fn draw(frame: &mut Frame, catalog: &Catalog, state: &mut TableState) {
    let outcome = match &catalog.outcome {
        Some(Ok(done)) => Line::from(shown(done)).green(),
        Some(Err(cause)) => Line::from(shown(cause)).red(),
        None => Line::default(),
    };
    let outcome_rows = outcome.width().div_ceil(usize::from(frame.area().width.max(1))).min(4) as u16;
    let rows = [Length(1), Length(1), Fill(1), Length(outcome_rows), Length(1)];
    let [tabs, search, middle, status, keys] = Layout::vertical(rows).areas(frame.area());
    let titles = catalog.tabs().into_iter().map(|title| format!(" {} ", shown(&title)));
    frame.render_widget(
        Tabs::new(titles).select(catalog.tab).padding("", "").highlight_style(Style::new().reversed().bold()),
        tabs,
    );

    let typed = Line::from(vec![" Search: ".cyan(), shown(&catalog.query).into()]);
    let hidden = (typed.width() + 1).saturating_sub(search.width.into());
    frame.set_cursor_position((search.x + (typed.width() - hidden) as u16, search.y));
    frame.render_widget(Paragraph::new(typed).scroll((0, hidden as u16)), search);

    let halves = if middle.width >= SIDE_BY_SIDE {
        Layout::horizontal([Fill(2), Fill(3)])
    } else {
        Layout::vertical([Fill(2), Fill(3)])
    };
    let [list, preview] = halves.areas(middle);
    draw_list(frame, list, catalog, state);
    draw_preview(frame, preview, catalog);
    frame.render_widget(Paragraph::new(outcome).wrap(Wrap { trim: true }), status);
    frame.render_widget(Line::from(KEYS).dim(), keys);
}

impl Screen {
    pub(super) fn enter() -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stderr())))?;
        let screen = Self { terminal, table: TableState::default() };
        enable_raw_mode()?;
        execute!(io::stderr(), EnterAlternateScreen)?;
        Ok(screen)
    }

    pub(super) fn draw(&mut self, catalog: &Catalog) -> io::Result<()> {
        self.terminal.draw(|frame| draw(frame, catalog, &mut self.table)).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = execute!(io::stderr(), LeaveAlternateScreen, cursor::Show);
        _ = disable_raw_mode();
    }
}
