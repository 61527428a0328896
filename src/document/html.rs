//! Turns HTML into the text that a reader sees, for `plainText`.
//!
//! The text is in every document of a revision, so any change to these rules shows as drift.
//!
//! Only the parser's tokens are used, and no tree is built. The time therefore stays in proportion
//! to the input, however deeply its elements are nested.

use std::cell::RefCell;

use html5ever::{
    tendril::StrTendril,
    tokenizer::{
        BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
        states::RawKind,
    },
};

/// Returns the text of an HTML document or fragment. A blank line separates its paragraphs.
pub fn plain_text(html: &str) -> String {
    let input = BufferQueue::default();
    input.push_back(StrTendril::from_slice(html));

    let tokenizer = Tokenizer::new(Sink::default(), TokenizerOpts::default());
    // The result only matters to a sink that pauses for scripts.
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.0.into_inner().text
}

/// What comes between two pieces of text. Where several meet, the widest is kept.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Separator {
    #[default]
    Nothing,
    Space,
    Line,
    Paragraph,
}

/// Returns what an element puts between its text and the text around it.
fn separator_of(element: &str) -> Separator {
    match element {
        "address" | "article" | "aside" | "blockquote" | "body" | "center" | "details"
        | "dialog" | "div" | "dl" | "fieldset" | "figure" | "footer" | "form" | "h1" | "h2"
        | "h3" | "h4" | "h5" | "h6" | "header" | "hgroup" | "hr" | "main" | "menu" | "nav"
        | "ol" | "p" | "pre" | "section" | "table" | "ul" => Separator::Paragraph,
        "br" | "caption" | "dd" | "dt" | "figcaption" | "legend" | "li" | "option" | "summary"
        | "tr" => Separator::Line,
        "button" | "embed" | "iframe" | "img" | "input" | "select" | "svg" | "td" | "textarea"
        | "th" => Separator::Space,
        _ => Separator::Nothing,
    }
}

/// Returns how to read the content of an element that holds no markup, and that no reader sees.
fn unseen_content_of(element: &str) -> Option<RawKind> {
    match element {
        "script" => Some(RawKind::ScriptData),
        "iframe" | "noembed" | "noframes" | "noscript" | "style" => Some(RawKind::Rawtext),
        "title" => Some(RawKind::Rcdata),
        _ => None,
    }
}

#[derive(Default)]
struct TextWriter {
    text: String,
    /// What to write before the next character, if one comes.
    separator: Separator,
    /// Whether the tokens are the content of an element such as `script`.
    is_unseen: bool,
    /// Whether the tokens are ruby text, which gives the pronunciation of a word. It stands between
    /// the characters of that word, so keeping it would cut the word in pieces.
    is_in_ruby_text: bool,
    open_templates: usize,
    open_pres: usize,
}

impl TextWriter {
    fn add_text(&mut self, text: &str) {
        if self.is_unseen || self.is_in_ruby_text || self.open_templates > 0 {
            return;
        }
        for character in text.chars() {
            match character {
                '\n' if self.open_pres > 0 => self.break_line(),
                // A soft hyphen is not shown, and would keep its word from being found.
                '\u{ad}' => {}
                _ if character.is_whitespace() => self.separate(Separator::Space),
                _ => self.add_character(character),
            }
        }
    }

    fn add_character(&mut self, character: char) {
        if !self.text.is_empty() {
            self.text.push_str(match self.separator {
                Separator::Nothing => "",
                Separator::Space => " ",
                Separator::Line => "\n",
                Separator::Paragraph => "\n\n",
            });
        }
        self.separator = Separator::Nothing;
        self.text.push(character);
    }

    fn separate(&mut self, separator: Separator) {
        self.separator = self.separator.max(separator);
    }

    /// Ends a line. Two line breaks in a row end a paragraph.
    fn break_line(&mut self) {
        if self.separator >= Separator::Line {
            self.separate(Separator::Paragraph);
        } else {
            self.separate(Separator::Line);
        }
    }

    /// Takes note of a tag, and tells the tokenizer how to read what follows it.
    fn add_tag(&mut self, tag: &Tag) -> TokenSinkResult<()> {
        let element = &*tag.name;
        if element == "br" {
            self.break_line();
        } else {
            self.separate(separator_of(element));
        }
        // The end tags of ruby text may be left out.
        if matches!(element, "rb" | "rp" | "rt" | "ruby")
            || separator_of(element) >= Separator::Line
        {
            self.is_in_ruby_text = tag.kind == TagKind::StartTag && matches!(element, "rp" | "rt");
        }

        if tag.kind == TagKind::EndTag {
            self.close(element);
            return TokenSinkResult::Continue;
        }
        // Editors that write XHTML or SVG mean `<iframe/>` as an empty element.
        if tag.self_closing {
            return TokenSinkResult::Continue;
        }
        self.open(element)
    }

    fn open(&mut self, element: &str) -> TokenSinkResult<()> {
        if let Some(kind) = unseen_content_of(element) {
            self.is_unseen = true;
            return TokenSinkResult::RawData(kind);
        }
        match element {
            "textarea" => return TokenSinkResult::RawData(RawKind::Rcdata),
            "template" => self.open_templates += 1,
            "pre" => self.open_pres += 1,
            _ => {}
        }
        TokenSinkResult::Continue
    }

    fn close(&mut self, element: &str) {
        // In unseen content, the tokenizer finds no tag but the one that ends that content.
        self.is_unseen = false;
        match element {
            "template" => self.open_templates = self.open_templates.saturating_sub(1),
            "pre" => self.open_pres = self.open_pres.saturating_sub(1),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Sink(RefCell<TextWriter>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut writer = self.0.borrow_mut();
        match token {
            Token::TagToken(tag) => return writer.add_tag(&tag),
            Token::CharacterTokens(text) => writer.add_text(&text),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_gives_the_text_that_a_reader_sees() {
        for (html, text) in [
            ("<p>One</p><p>Two</p>", "One\n\nTwo"),
            ("un<b>break</b>able <i>words</i>", "unbreakable words"),
            ("<ul>\r\n  <li>a<li>b</ul>after", "a\nb\n\nafter"),
            ("<table><tr><td>a</td><td>b</td></tr><tr><td>c", "a b\nc"),
            ("a<br>b<br/><br>c", "a\nb\n\nc"),
            (
                "&lt;p&gt; &amp;amp; caf&eacute; &#x1F600; &copy 2 &nope;",
                "<p> &amp; café 😀 © 2 &nope;",
            ),
            ("<p>&nbsp;</p><p>a&nbsp; b in&shy;dex</p>", "a b index"),
            ("<a title=\"a > b\" href='x'>link</a>", "link"),
            ("<!-- wp:paragraph {\"a\":\"<b>\"} --><P>kept</P>", "kept"),
            (
                "a<script>if (x<y) w('</p>')</script><style>p>b{}</style>b",
                "ab",
            ),
            ("<!doctype html><title>T</title><body>B", "B"),
            ("<template><p>no</p></template><iframe src=x />yes", "yes"),
            ("<pre>a\n  b</pre>c\nd", "a\nb\n\nc d"),
            ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
            ("<p>cut <a href=\"x", "cut"),
            (
                "<ruby>東<rp>(</rp><rt><b>とう</b></rt><rp>)</rp>京<rt>きょう</ruby>へ",
                "東京へ",
            ),
            ("<p>a<rt>never closed</p>b", "a\n\nb"),
            ("", ""),
        ] {
            assert_eq!(plain_text(html), text, "{html}");
        }
    }

    #[test]
    fn deep_nesting_is_no_problem() {
        let html = format!("{}deep", "<div>".repeat(50_000));
        assert_eq!(plain_text(&html), "deep");
    }
}
