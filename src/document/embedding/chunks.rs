//! Cuts a long text into chunks, in such a way that an edit changes few of them.
//!
//! The chunks are in every document of a revision, and each has been paid for. These rules are
//! therefore a stored format.
//!
//! Filling each chunk to its size would let one longer paragraph push every later cut along. So
//! whether a chunk ends after a paragraph is decided by that paragraph alone. A paragraph of a
//! quarter of the size always ends its chunk. A shorter one does so if its digest says so, with a
//! chance in proportion to its length. Headings and short lines thus join what follows them.
//!
//! A paragraph that fits no chunk is cut in the same way at its lines, then at its sentences, and
//! then at its words.

use std::ops::Range;

use openssl::sha::Sha256;
use unicode_segmentation::UnicodeSegmentation;

use crate::api::Chunking;

/// A stretch that fits in this many full chunks is cut into full chunks. No edit of it can then
/// change more than this many.
const FEW_CHUNKS: usize = 3;

/// A piece always ends its chunk if this many of it would fill one.
const PIECES_PER_CHUNK: u64 = 4;

/// A stretch of the text, by its bytes. It neither begins nor ends with white space.
type Span = Range<usize>;

/// Returns the first `limit` chunks of a text, and one more if the text has more.
pub fn split<'t>(text: &'t str, chunking: &Chunking, limit: usize) -> Vec<&'t str> {
    let mut splitter = Splitter {
        text,
        size: chunking.size.saturating_sub(chunking.overlap).max(1),
        limit,
        chunks: Vec::new(),
    };
    if let Some(whole) = trimmed(text, 0..text.len()) {
        splitter.add(whole, Unit::Paragraph);
    }

    let mut chunks = Vec::new();
    let mut previous: Option<&Span> = None;
    for span in splitter.chunks.iter().take(limit + 1) {
        let start = match previous {
            Some(previous) => {
                start_with_overlap(text, previous.start, span.start, chunking.overlap)
            }
            None => span.start,
        };
        chunks.push(&text[start..span.end]);
        previous = Some(span);
    }
    chunks
}

/// What a stretch of text is cut into, from the largest to the smallest.
#[derive(Clone, Copy)]
enum Unit {
    Paragraph,
    Line,
    Sentence,
    Word,
    Character,
}

impl Unit {
    fn smaller(self) -> Self {
        match self {
            Self::Paragraph => Self::Line,
            Self::Line => Self::Sentence,
            Self::Sentence => Self::Word,
            Self::Word | Self::Character => Self::Character,
        }
    }

    /// Returns the parts that make up all of `text`, in their order.
    fn parts<'t>(self, text: &'t str, size: usize) -> Box<dyn Iterator<Item = &'t str> + 't> {
        match self {
            Self::Paragraph => Box::new(paragraphs(text)),
            Self::Line => Box::new(text.split_inclusive('\n')),
            Self::Sentence => Box::new(text.split_sentence_bounds()),
            Self::Word => Box::new(text.split_word_bounds()),
            Self::Character => Box::new(runs_of_characters(text, size)),
        }
    }
}

struct Splitter<'t> {
    text: &'t str,
    /// The most characters in a chunk, before the overlap is added.
    size: usize,
    limit: usize,
    chunks: Vec<Span>,
}

impl Splitter<'_> {
    /// Adds the chunks of a stretch. If it does not fit in one, it is cut between these units.
    fn add(&mut self, span: Span, unit: Unit) {
        if self.fits(&span, self.size) {
            self.chunks.push(span);
            return;
        }

        let fills_chunks = self.fits(&span, FEW_CHUNKS * self.size)
            && self.count_full_chunks(span.clone(), unit) <= FEW_CHUNKS;
        let text = self.text;
        let mut open: Option<Span> = None;
        for piece in pieces(text, span, unit, self.size) {
            if self.chunks.len() > self.limit {
                return;
            }
            let ends_chunk = !fills_chunks && self.ends_its_chunk(&piece);
            if let Some(full) = self.extend(&mut open, piece) {
                self.add(full, unit.smaller());
            }
            if ends_chunk && let Some(ended) = open.take() {
                self.add(ended, unit.smaller());
            }
        }
        if let Some(last) = open {
            self.add(last, unit.smaller());
        }
    }

    /// Adds a piece to the open chunk. If there is no room, the piece begins the next chunk, and
    /// the full one is returned.
    fn extend(&self, open: &mut Option<Span>, piece: Span) -> Option<Span> {
        match open {
            Some(chunk) if self.fits(&(chunk.start..piece.end), self.size) => {
                chunk.end = piece.end;
                None
            }
            _ => open.replace(piece),
        }
    }

    fn count_full_chunks(&self, span: Span, unit: Unit) -> usize {
        let mut open = None;
        let mut count = 1;
        for piece in pieces(self.text, span, unit, self.size) {
            if self.extend(&mut open, piece).is_some() {
                count += 1;
            }
        }
        count
    }

    fn ends_its_chunk(&self, piece: &Span) -> bool {
        let piece = &self.text[piece.clone()];
        let mut hasher = Sha256::new();
        hasher.update(piece.as_bytes());
        let [first, second, ..] = hasher.finish();
        let drawn = u64::from(u16::from_be_bytes([first, second]));

        let length = piece.chars().count() as u64;
        let needed_length = (drawn * self.size as u64) >> u16::BITS;
        length * PIECES_PER_CHUNK > needed_length
    }

    fn fits(&self, span: &Span, characters: usize) -> bool {
        // No character takes less than a byte, which spares most of the counting.
        span.len() <= characters || self.text[span.clone()].chars().nth(characters).is_none()
    }
}

/// Returns the units of a stretch, apart from those that are only white space.
fn pieces(text: &str, span: Span, unit: Unit, size: usize) -> impl Iterator<Item = Span> {
    let mut end = span.start;
    unit.parts(&text[span], size).filter_map(move |part| {
        let start = end;
        end += part.len();
        trimmed(text, start..end)
    })
}

/// Cuts a text after each blank line.
fn paragraphs(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut length = 0;
        for line in rest.split_inclusive('\n') {
            length += line.len();
            if line.trim().is_empty() {
                break;
            }
        }
        take_start(&mut rest, length)
    })
}

fn runs_of_characters(mut rest: &str, size: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let next_start = rest.char_indices().nth(size);
        let length = next_start.map_or(rest.len(), |(offset, _)| offset);
        take_start(&mut rest, length)
    })
}

/// Takes so many bytes off the start of `rest`. Returns `None` for none.
fn take_start<'t>(rest: &mut &'t str, length: usize) -> Option<&'t str> {
    let (start, after) = rest.split_at(length);
    *rest = after;
    (length > 0).then_some(start)
}

/// Returns a range without the white space at its ends, or `None` if nothing is left.
fn trimmed(text: &str, range: Range<usize>) -> Option<Span> {
    let from_first = text[range.clone()].trim_start();
    let start = range.end - from_first.len();
    let end = start + from_first.trim_end().len();
    (start < end).then_some(start..end)
}

/// Moves a chunk's start back by whole words, into the chunk that begins at `previous_start`.
fn start_with_overlap(text: &str, previous_start: usize, start: usize, overlap: usize) -> usize {
    let mut earliest = start;
    let mut characters = 0;
    let before = &text[previous_start..start];
    for (offset, word) in before.split_word_bound_indices().rev() {
        characters += word.chars().count();
        if characters > overlap {
            break;
        }
        if word.starts_with(char::is_alphanumeric) {
            earliest = previous_start + offset;
        }
    }
    earliest
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::api::digest;

    fn chunks_of(text: &str, size: usize, overlap: usize) -> Vec<&str> {
        let chunking = Chunking {
            size,
            overlap,
            prefix: Vec::new(),
        };
        split(text, &chunking, 100_000)
    }

    fn paragraph(random: &mut Rng, most_sentences: usize) -> String {
        let mut sentences = Vec::new();
        for _ in 0..random.usize(1..=most_sentences) {
            let words = (0..random.usize(2..20)).map(|_| format!("w{}", random.u32(..10_000)));
            sentences.push(format!("Étude {}.", Vec::from_iter(words).join(" ")));
        }
        sentences.join(" ")
    }

    /// Has headings, usual paragraphs, and some that are longer than a chunk.
    fn article(random: &mut Rng) -> Vec<String> {
        let paragraphs = (0..random.usize(10..50)).map(|_| {
            let most_sentences = random.choice([1, 4, 8, 20]).unwrap();
            paragraph(random, most_sentences)
        });
        paragraphs.collect()
    }

    #[test]
    fn a_text_is_cut_at_the_largest_structure_that_fits() {
        let cases: [(&str, &[&str]); 6] = [
            (" \n ", &[]),
            (" Short.\n\nToo. ", &["Short.\n\nToo."]),
            (
                "One. Two words.\r\n\r\nThree. More words.",
                &["One. Two words.", "Three. More words."],
            ),
            (
                "It costs 3.50 now. And then more.",
                &["It costs 3.50 now.", "And then more."],
            ),
            (
                "some words with no end of a sentence",
                &["some words with no", "end of a sentence"],
            ),
            ("ééééééééééééééééééééééé", &["éééééééééééééééééééé", "ééé"]),
        ];
        for (text, wanted) in cases {
            assert_eq!(chunks_of(text, 20, 0), wanted, "{text:?}");
        }
    }

    #[test]
    fn an_overlap_repeats_whole_words() {
        assert_eq!(
            chunks_of("One small thing. Another thing.", 30, 12),
            ["One small thing.", "thing. Another thing."]
        );
    }

    /// If this fails, an upgrade would change documents, and have them paid for again.
    #[test]
    fn the_cuts_are_pinned() {
        let mut text = String::new();
        for number in 0..300_usize {
            let sentence = format!("Dr. Nr {number} can't say “{}”? 雨が降る。 ", number * 7919);
            text += &sentence.repeat(1 + number * number % 23);
            text += ["\n\n", "\n", "\r\n \r\n", ""][number % 4];
        }
        let cuts =
            [(800, 0), (200, 50), (50, 0)].map(|(size, overlap)| chunks_of(&text, size, overlap));
        assert_eq!(digest(&cuts, 16), "246c17c06a970512");
    }

    #[test]
    fn chunks_keep_to_their_size_and_leave_out_only_white_space() {
        let mut random = Rng::with_seed(31);
        let parts = [
            "word", "雨", "🌂", "e\u{301}", " ", " ", ". ", "\n", "\n\n", "\r\n",
        ];
        for _ in 0..500 {
            let kinds = random.usize(1..=parts.len());
            let text: String = (0..random.usize(..400))
                .map(|_| parts[random.usize(..kinds)])
                .collect();
            let size = random.usize(2..100);

            let chunks = chunks_of(&text, size, 0);
            let without_space = |text: &str| String::from_iter(text.split_whitespace());
            assert_eq!(without_space(&chunks.concat()), without_space(&text));
            for chunk in chunks.into_iter().chain(chunks_of(&text, size, size / 2)) {
                assert!((1..=size).contains(&chunk.chars().count()), "{chunk:?}");
            }
        }
    }

    #[test]
    fn an_edit_of_one_paragraph_gives_at_most_three_new_chunks() {
        let mut random = Rng::with_seed(32);
        for _ in 0..1000 {
            let mut paragraphs = article(&mut random);
            let before = paragraphs.join("\n\n");

            let position = random.usize(..paragraphs.len());
            let edited = &mut paragraphs[position];
            match random.u8(..6) {
                0 => *edited = edited.replacen('w', "typo", 1),
                1 => *edited = format!("{} {edited}", paragraph(&mut random, 2)),
                2 => *edited = format!("{edited} {}", paragraph(&mut random, 2)),
                3 => *edited = paragraph(&mut random, 6),
                4 => paragraphs.insert(position, paragraph(&mut random, 6)),
                _ => drop(paragraphs.remove(position)),
            }
            let after = paragraphs.join("\n\n");

            let known = chunks_of(&before, 800, 0);
            let mut new = chunks_of(&after, 800, 0);
            new.retain(|chunk| !known.contains(chunk));
            assert!(new.len() <= 3, "{new:#?}");
        }
    }
}
