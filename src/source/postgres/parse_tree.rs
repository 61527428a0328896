//! Judges an expression by PostgreSQL's own parse of it: could its value change while the row does not?

use super::expression::Expression;

/// STABLE only because of settings that indexpipe pins, or of types' output functions. Listed in docs/reference.md.
const HARMLESS: &str = "anytextcat array_to_json array_to_string concat concat_ws convert_from convert_to date \
    date_add date_bin date_part date_subtract date_trunc extract format json_agg json_build_array json_build_object \
    json_object_agg jsonb_agg jsonb_build_array jsonb_build_object jsonb_object_agg length make_timestamptz money \
    numeric overlaps quote_literal quote_nullable row_to_json textanycat time timestamp timestamptz timezone to_char \
    to_date to_json to_jsonb to_number to_timestamp";
/// The operators between dates, timestamps and intervals.
const HARMLESS_PREFIXES: [&str; 4] = ["date_", "timestamp_", "timestamptz_", "interval_pl_"];
const CLOCK_WORDS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];
const DATE_TYPE_OIDS: [&str; 5] = ["1082", "1083", "1114", "1184", "1266"];

#[derive(serde::Deserialize)]
pub struct Function {
    pub name: String,
    pub builtin: bool,
    /// `pg_proc.provolatile`.
    pub volatility: char,
}

/// The `pg_node_tree` of a view that selects just the expression.
pub struct Tree<'a>(Vec<&'a str>);

impl<'a> Tree<'a> {
    pub fn new(text: &'a str) -> Self {
        // Brackets and spaces inside names come escaped.
        let mut escaped = false;
        let is_boundary = |c: char| {
            let boundary = !escaped && matches!(c, ' ' | '(' | ')' | '}');
            escaped = !escaped && c == '\\';
            boundary
        };
        Self(text.split(is_boundary).filter(|token| !token.is_empty()).collect())
    }

    fn values(&self, field: &'static str) -> impl Iterator<Item = &'a str> + '_ {
        self.0.windows(2).filter(move |pair| pair[0] == field).map(|pair| pair[1])
    }

    pub fn functions(&self) -> Vec<u32> {
        let oids = [":funcid", ":opfuncid", ":aggfnoid"].into_iter().flat_map(|field| self.values(field));
        oids.filter_map(|oid| oid.parse().ok()).collect()
    }

    pub fn column_numbers(&self) -> impl Iterator<Item = i32> + '_ {
        self.values(":varattno").filter_map(|number| number.parse().ok())
    }

    pub fn is_aggregate(&self) -> bool {
        self.0.contains(&"{AGGREF")
    }

    /// `deparsed` is the view's definition as PostgreSQL prints it.
    pub fn objection(&self, expression: &Expression, deparsed: &str, functions: &[Function]) -> Option<String> {
        let stale = |what: &str, fix: &str| Some(format!("{what}, so it would go stale unseen; {fix}"));
        let use_a_column = "store the value in a column, or use retention for an age limit";
        if self.0.contains(&"{SUBLINK") {
            return stale("has a subquery", "add the other table as an entry");
        }
        if self.0.contains(&"{WINDOWFUNC") {
            return stale("has a window function, which reads other rows", "use aggregates, or orderBy with limit");
        }
        if self.values(":hasTargetSRFs").any(|value| value == "true") {
            return Some("returns a set of rows; use a function that returns an array".into());
        }
        if self.column_numbers().any(|number| number <= 0) {
            return stale("reads a whole row or a system column", "name the columns");
        }
        // `'today'::date` is a constant by the time that it is parsed: the word is then gone.
        let in_literals: usize = expression.literals.iter().map(|literal| clock_words(literal)).sum();
        let parsed_late =
            self.0.contains(&"{COERCEVIAIO") && self.values(":resulttype").any(|oid| DATE_TYPE_OIDS.contains(&oid));
        let in_deparsed: usize = deparsed.split('\'').skip(1).step_by(2).map(clock_words).sum();
        if self.0.contains(&"{SQLVALUEFUNCTION") || in_literals > in_deparsed || (in_literals > 0 && parsed_late) {
            return stale("reads the clock or the session", use_a_column);
        }
        let function = functions.iter().find(|function| !function.is_harmless())?;
        let fix = if function.builtin { use_a_column } else { "if it reads only its arguments, declare it IMMUTABLE" };
        stale(&format!("calls {}(), whose result can change while the row does not", function.name), fix)
    }
}

fn clock_words(text: &str) -> usize {
    let words = text.split(|c: char| !c.is_ascii_alphabetic());
    words.filter(|word| CLOCK_WORDS.iter().any(|clock| clock.eq_ignore_ascii_case(word))).count()
}

impl Function {
    fn is_harmless(&self) -> bool {
        let listed = HARMLESS.split_whitespace().any(|name| name == self.name)
            || HARMLESS_PREFIXES.iter().any(|prefix| self.name.starts_with(prefix));
        self.volatility == 'i' || (self.volatility == 's' && self.builtin && listed)
    }
}
