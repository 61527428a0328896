//! What commands print to terminals and pipes, and the codes that they exit with.

use std::{
    env,
    io::{self, ErrorKind, IsTerminal, Write},
    process,
};

use comfy_table::{Table, presets};

use crate::wording;

/// The exit code for work that is still under way. 0 is success, 1 is failure, and clap exits with
/// 2 on wrong arguments.
pub const IN_PROGRESS: u8 = 3;
/// The exit code for a state that lasts until a person acts.
pub const NEEDS_PERSON: u8 = 4;
/// The exit code that a shell reports for a process which SIGPIPE has ended.
const BROKEN_PIPE: i32 = 141;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The formats of output that may go into a pull request.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum PageFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// How the text of a page is marked up.
#[derive(Clone, Copy, PartialEq)]
pub enum Markup {
    Plain,
    Markdown,
}

impl PageFormat {
    pub fn markup(self) -> Markup {
        match self {
            Self::Markdown => Markup::Markdown,
            Self::Text | Self::Json => Markup::Plain,
        }
    }
}

/// A terminal's colours, each with its ANSI code.
#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// Prints one block of text, with exactly one newline after it.
///
/// Ends the process if the text cannot be written, so that output which was cut short never passes
/// for success.
pub fn out(text: impl AsRef<str>) {
    let text = text.as_ref().trim_end_matches('\n');
    let Err(error) = writeln!(io::stdout(), "{text}") else {
        return;
    };

    // The reader has left, as `head` does. Other programs end in silence then.
    if error.kind() == ErrorKind::BrokenPipe {
        process::exit(BROKEN_PIPE);
    }
    eprintln!("error: cannot write the output: {error}");
    process::exit(1);
}

/// Colours the text, unless the output is no terminal or `NO_COLOR` is set.
pub fn paint(colour: Colour, text: &str) -> String {
    let is_turned_off = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if is_turned_off || !io::stdout().is_terminal() {
        return text.into();
    }
    format!("\x1b[{}m{text}\x1b[0m", colour as u8)
}

/// Returns a heading of the given level. Outside Markdown, a heading is only its text.
pub fn heading(markup: Markup, level: usize, text: &str) -> String {
    if markup == Markup::Markdown {
        format!("{} {text}", "#".repeat(level))
    } else {
        text.into()
    }
}

/// Makes users' text, such as an id or a value, safe to print. The result can neither move the
/// cursor nor end a cell of a Markdown table.
pub fn escape(markup: Markup, text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if markup == Markup::Markdown && matches!(character, '|' | '\\' | '<' | '*' | '`' | '[') {
            escaped.push('\\');
            escaped.push(character);
        } else if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Does what [`escape`] does, for a command that never prints Markdown.
pub fn plain_escape(text: &str) -> String {
    escape(Markup::Plain, text)
}

/// Lays out a table, and escapes the cells of its rows.
pub fn table(
    markup: Markup,
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let preset = if markup == Markup::Markdown {
        presets::ASCII_MARKDOWN
    } else {
        presets::NOTHING
    };

    let mut table = Table::new();
    table.load_preset(preset).set_header(header);
    for row in rows {
        let cells: Vec<String> = row.iter().map(|cell| escape(markup, cell)).collect();
        table.add_row(cells);
    }
    table.trim_fmt()
}

/// Does what [`table`] does, for a command that never prints Markdown.
pub fn plain_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    table(Markup::Plain, header, rows)
}

/// Returns a count with the words that agree with it, such as "1 row" or "1,200 rows".
pub fn counted(count: i64, one: &str, many: &str) -> String {
    format!("{} {}", number(count), wording::agreeing(count, one, many))
}

/// Writes a number with commas between its thousands, as in `1,234,567`.
pub fn number(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    let sign = if value < 0 { "-" } else { "" };
    format!("{sign}{}", groups.join(","))
}
