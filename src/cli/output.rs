//! Text for terminals and pipes.

use std::io::{IsTerminal, Write};

use comfy_table::{Table, presets};

/// Exit codes beyond success, failure and clap's 2.
pub const IN_PROGRESS: u8 = 3;
pub const NEEDS_PERSON: u8 = 4;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// For what may go into a pull request.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum PageFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub fn heading(markdown: bool, level: usize, text: &str) -> String {
    if markdown {
        format!("{} {text}", "#".repeat(level))
    } else {
        text.into()
    }
}

/// Prints one block, with one newline after it. Output that was cut short never passes for success.
pub fn out(text: impl AsRef<str>) {
    match writeln!(
        std::io::stdout(),
        "{}",
        text.as_ref().trim_end_matches('\n')
    ) {
        Ok(()) => {}
        // A reader that has left, such as `head`, gets what SIGPIPE would give.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(141),
        Err(error) => {
            eprintln!("error: cannot write the output: {error}");
            std::process::exit(1)
        }
    }
}

#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub fn paint(colour: Colour, text: &str) -> String {
    let is_wanted = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if is_wanted {
        format!("\x1b[{}m{text}\x1b[0m", colour as u8)
    } else {
        text.into()
    }
}

/// Ids and values are users' text: they may not move the cursor, or end a Markdown cell.
pub fn escape(markdown: bool, text: &str) -> String {
    let escape = |c: char| match c {
        '|' | '\\' | '<' | '*' | '`' | '[' if markdown => format!("\\{c}"),
        c if c.is_control() => c.escape_default().to_string(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub fn table(
    markdown: bool,
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows = rows.into_iter().map(|row| {
        row.iter()
            .map(|cell| escape(markdown, cell))
            .collect::<Vec<_>>()
    });
    let mut table = Table::new();
    table
        .load_preset(if markdown {
            presets::ASCII_MARKDOWN
        } else {
            presets::NOTHING
        })
        .set_header(header)
        .add_rows(rows);
    table.trim_fmt()
}

pub fn number(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    format!("{}{}", if value < 0 { "-" } else { "" }, groups.join(","))
}
