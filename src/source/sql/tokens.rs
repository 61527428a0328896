//! Splits SQL into tokens, with the tokenizer of the `sqlparser` crate.
//!
//! We must agree with the server on where each quote and each comment ends, or a user's text could
//! hide a bracket from us. The crate reads many dialects, and is lenient with all of them. So each
//! dialect gives it only the settings that it needs, and lists the *exceptions*: the few places at
//! which the crate would read something else than the server. For example, the crate takes the
//! backslash in `x'\'` for an escape, and PostgreSQL does not.
//!
//! A token is always a slice of the original text. Nothing is unescaped or spelt anew.

use std::collections::VecDeque;

use sqlparser::{
    dialect::Dialect,
    tokenizer::{self, Location, Tokenizer, Whitespace},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// A keyword, a name without quotes, or digits.
    Word,
    /// A name in backticks or double quotes. MySQL reads the second as a text.
    QuotedName,
    /// A text in single quotes or dollar quotes.
    Literal,
    /// One character of punctuation, so that `::` is two tokens.
    Sign,
    Space,
    Comment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// The token as it was written, with its quotes.
    pub text: &'a str,
    /// The token's offset in the whole text, in bytes.
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Returns true if the token is this sign, or this keyword in any case.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// Returns true for a space or a comment.
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, TokenKind::Space | TokenKind::Comment)
    }
}

/// The error for a quote or a comment that is never closed.
#[derive(Debug, PartialEq)]
pub struct Unclosed;

/// A token that a dialect reads by itself, at the start of some text.
pub struct Exception {
    pub kind: TokenKind,
    /// The token's length in bytes.
    pub length: usize,
}

impl Exception {
    pub const SIGN: Self = Self {
        kind: TokenKind::Sign,
        length: 1,
    };
}

/// How one kind of server splits SQL.
pub struct Lexer {
    pub settings: &'static (dyn Dialect + Sync),
    /// The dialect's exceptions. This function is asked before the crate at the start of each
    /// token, and is given all the text from there on.
    pub exception: fn(&str) -> Result<Option<Exception>, Unclosed>,
}

impl Lexer {
    /// Returns every token, with the spaces and comments. An error is the last item.
    pub fn scan<'a>(&'a self, text: &'a str) -> Scanner<'a> {
        Scanner {
            lexer: self,
            text,
            position: 0,
            ahead: VecDeque::new(),
        }
    }

    /// Returns the tokens without the spaces and comments.
    pub fn split<'a>(&'a self, text: &'a str) -> Result<Vec<Token<'a>>, Unclosed> {
        let mut tokens = Vec::new();
        for token in self.scan(text) {
            let token = token?;
            if !token.is_blank() {
                tokens.push(token);
            }
        }
        Ok(tokens)
    }

    /// Splits SQL that has been checked already. Returns no tokens if a quote is left open.
    pub fn split_checked<'a>(&'a self, sql: &'a str) -> Vec<Token<'a>> {
        self.split(sql).unwrap_or_default()
    }
}

/// An iterator over the tokens of one text.
pub struct Scanner<'a> {
    lexer: &'a Lexer,
    text: &'a str,
    position: usize,
    /// What the crate has read from here on. It is of use for as long as one of its tokens begins
    /// where our last token ended.
    ahead: VecDeque<Token<'a>>,
}

impl<'a> Iterator for Scanner<'a> {
    type Item = Result<Token<'a>, Unclosed>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position == self.text.len() {
            return None;
        }

        let token = self.read_token();
        self.position = match &token {
            Ok(token) => token.end(),
            Err(Unclosed) => self.text.len(),
        };
        Some(token)
    }
}

impl<'a> Scanner<'a> {
    fn read_token(&mut self) -> Result<Token<'a>, Unclosed> {
        let start = self.position;
        let rest = &self.text[start..];

        let exception = (self.lexer.exception)(rest)?.or_else(|| common_exception(rest));
        if let Some(Exception { kind, length }) = exception {
            let text = &rest[..length];
            return Ok(Token { kind, text, start });
        }

        while let Some(token) = self.ahead.pop_front() {
            if token.start == start {
                return Ok(token);
            }
            if token.start > start {
                break;
            }
        }
        self.ahead = read_with_crate(self.lexer.settings, self.text, start);
        self.ahead.pop_front().ok_or(Unclosed)
    }
}

/// Returns true for a character that can be part of a name without quotes, in both dialects.
pub fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

/// Returns the length of the token that the crate reads at the start of `text`.
pub fn first_token_length(settings: &dyn Dialect, text: &str) -> Result<usize, Unclosed> {
    let tokens = read_with_crate(settings, text, 0);
    tokens.front().map(Token::end).ok_or(Unclosed)
}

/// Returns the token at the start of `text`, if the crate would misread it in either dialect.
fn common_exception(text: &str) -> Option<Exception> {
    match text.as_bytes() {
        // The crate's numbers take in letters that may begin a name, as in `0xa$b$` and `1L`, and
        // it refuses `._`. We never need a number's value, so `1.5` is two words and a sign.
        [b'.', ..] => Some(Exception::SIGN),
        [b'0'..=b'9', ..] => Some(Exception {
            kind: TokenKind::Word,
            length: text.find(|next| !is_word(next)).unwrap_or(text.len()),
        }),
        // The prefix of a literal has no effect on where the literal ends.
        [b'x' | b'X' | b'b' | b'B', b'\'' | b'"', ..] => Some(Exception {
            kind: TokenKind::Word,
            length: 1,
        }),
        // Only some servers take a vertical tab for a space, so it is passed on to them.
        [b'\x0b', ..] => Some(Exception::SIGN),
        _ => None,
    }
}

/// Returns the crate's tokens for the text from `start` on, up to the first that it cannot read.
fn read_with_crate<'a>(settings: &dyn Dialect, text: &'a str, start: usize) -> VecDeque<Token<'a>> {
    let mut read = Vec::new();
    // The error may lie past an exception, in text that the crate has misread. If it is real, the
    // scanner gets to that place and finds no token there.
    let _ = Tokenizer::new(settings, &text[start..])
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut read);

    let mut tokens = VecDeque::with_capacity(read.len());
    let mut start = start;
    for found in read {
        let length = length_between(&text[start..], found.span.start, found.span.end);
        let token = Token {
            kind: kind_of(&found.token),
            text: &text[start..start + length],
            start,
        };
        if token.kind == TokenKind::Sign {
            push_signs(&mut tokens, token);
        } else {
            tokens.push_back(token);
        }
        start += length;
    }
    tokens
}

/// Adds a token for each character of an operator.
///
/// The crate's operators can swallow the start of what follows: it reads `||/* a */` as `||/` and
/// `*`. So this stops at any character that can begin a longer token, which makes the scanner read
/// again from there.
fn push_signs<'a>(tokens: &mut VecDeque<Token<'a>>, operator: Token<'a>) {
    const ALWAYS_ALONE: &str = ":<>=|&~*";

    for (offset, sign) in operator.text.char_indices() {
        if offset > 0 && !ALWAYS_ALONE.contains(sign) {
            return;
        }
        tokens.push_back(Token {
            kind: TokenKind::Sign,
            text: &operator.text[offset..offset + sign.len_utf8()],
            start: operator.start + offset,
        });
    }
}

fn kind_of(token: &tokenizer::Token) -> TokenKind {
    use tokenizer::Token as Read;

    match token {
        Read::Word(word) if word.quote_style.is_none() => TokenKind::Word,
        Read::Word(_) | Read::DoubleQuotedString(_) => TokenKind::QuotedName,
        Read::SingleQuotedString(_) => TokenKind::Literal,
        Read::Whitespace(Whitespace::Space | Whitespace::Tab | Whitespace::Newline) => {
            TokenKind::Space
        }
        Read::Whitespace(_) => TokenKind::Comment,
        _ => TokenKind::Sign,
    }
}

/// Turns the crate's lines and columns into a number of bytes. `text` begins at `from`.
fn length_between(text: &str, from: Location, to: Location) -> usize {
    let mut location = from;
    for (offset, character) in text.char_indices() {
        if location == to {
            return offset;
        }
        location = match character {
            '\n' => Location::new(location.line + 1, 1),
            _ => Location::new(location.line, location.column + 1),
        };
    }
    text.len()
}
