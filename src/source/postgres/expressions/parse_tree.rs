//! Judges an expression by PostgreSQL's own parse of it: could its value change while the row does not?

use super::tokens::{self, LEXER};
use crate::source::{
    expression::Expression,
    postgres::catalog::node_tree::Node,
    sql::{
        objections::{self, USE_A_COLUMN},
        tokens::TokenKind,
    },
};

/// STABLE only because of settings that indexpipe pins, or of types' output functions. Listed in docs/reference.md.
const HARMLESS: &str = "anytextcat array_to_json array_to_string concat concat_ws convert_from convert_to date \
    date_add date_bin date_part date_subtract date_trunc extract format json_agg json_agg_strict jsonb_agg_strict \
    json_object_agg_strict json_build_array json_build_object \
    json_object_agg jsonb_agg jsonb_build_array jsonb_build_object jsonb_object_agg length make_timestamptz money \
    numeric overlaps quote_literal quote_nullable row_to_json textanycat time timestamp timestamptz timezone to_char \
    to_date to_json to_jsonb to_number to_timestamp generate_series json_to_record json_to_recordset jsonb_to_record \
    jsonb_to_recordset";
/// Functions that give a value for any arguments, of those that joins are commonly made with.
const INFALLIBLE: &str = "btrim jsonb_extract_path_text jsonb_object_field \
    jsonb_object_field_text left lower ltrim md5 replace right rtrim text textcat texteq upper";
const INFALLIBLE_NODES: &str =
    "COALESCE COALESCEEXPR CONST FUNCEXPR NULLIFEXPR OPEXPR RELABELTYPE TARGETENTRY VAR";
/// The operators between dates, timestamps and intervals.
const HARMLESS_PREFIXES: [&str; 4] = ["date_", "timestamp_", "timestamptz_", "interval_pl_"];
const CLOCK_WORDS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];
/// Dates and times, their ranges, and arrays of those. Their input functions read `now` as the time.
const DATE_TYPE_OIDS: &str = "1082 1083 1114 1184 1266 1182 1183 1115 1185 1270 3908 3910 3912 3909 3911 3913 \
    4533 4534 4535 6152 6153 6155";
const TEXT_TYPE_OIDS: [&str; 3] = ["25", "1042", "1043"];
/// The nodes whose value follows from their children and from the functions that they name. Any other is refused.
const KNOWN_NODES: &str = "AGGREF ARRAYCOERCEEXPR ARRAYEXPR BOOLEANTEST BOOLEXPR CASE CASEEXPR CASETESTEXPR CASEWHEN \
    COALESCE COALESCEEXPR COERCETODOMAIN COERCEVIAIO COLLATE COLLATEEXPR CONST DISTINCTEXPR FIELDSELECT FUNCEXPR \
    JSONBEHAVIOR JSONCONSTRUCTOREXPR JSONEXPR JSONFORMAT JSONISPREDICATE JSONRETURNING JSONVALUEEXPR MINMAX MINMAXEXPR \
    NAMEDARGEXPR NULLIFEXPR NULLTEST OPEXPR RELABELTYPE ROW ROWCOMPARE ROWCOMPAREEXPR ROWEXPR SCALARARRAYOPEXPR \
    SORTGROUPCLAUSE SUBSCRIPTINGREF TARGETENTRY VAR WHEN ARRAY";
/// The same for the parts of a subquery.
const SUBQUERY_NODES: &str = "ALIAS COMMONTABLEEXPR FROMEXPR JOINEXPR JSONTABLEPATH JSONTABLEPATHSCAN \
    JSONTABLESIBLINGJOIN PARAM QUERY RANGETBLENTRY RANGETBLFUNCTION RANGETBLREF RTE SETOPERATIONSTMT SUBLINK TABLEFUNC \
    WINDOWCLAUSE WINDOWFUNC";
/// The `rtekind` of a table or a view.
const RELATION: &str = "0";
const TYPE_FIELDS: [&str; 6] = [
    ":vartype",
    ":opresulttype",
    ":funcresulttype",
    ":resulttype",
    ":casetype",
    ":coalescetype",
];

#[derive(serde::Deserialize)]
pub struct Function {
    pub oid: u32,
    pub name: String,
    pub builtin: bool,
    /// `pg_proc.provolatile`.
    pub volatility: char,
    /// A time with a zone's name has today's offset.
    pub gives_timetz: bool,
    /// How many arguments it takes, if a default of one is not IMMUTABLE.
    pub arguments_with_unsteady_default: Option<usize>,
}

/// The parse of a view that selects just the expression.
pub struct Tree<'a>(Node<'a>);

impl<'a> Tree<'a> {
    pub fn new(text: &'a str) -> Option<Self> {
        Node::parse(text).map(Self)
    }

    fn expressions(&self) -> impl Iterator<Item = &Node<'a>> {
        self.0.children_in(":targetList").flat_map(Node::children)
    }

    fn nodes(&self) -> impl Iterator<Item = &Node<'a>> {
        self.expressions().flat_map(Node::all)
    }

    fn has(&self, tag: &str) -> bool {
        self.nodes().any(|node| node.tag == tag)
    }

    pub fn functions(&self) -> Vec<u32> {
        self.nodes().filter_map(function_of).collect()
    }

    /// What it reads of the view's own FROM clause, as opposed to a subquery's.
    fn variables(&self) -> impl Iterator<Item = &Node<'a>> {
        let nodes = self.expressions().flat_map(Node::all_with_depths);
        nodes
            .filter(|(depth, node)| node.value(":varlevelsup") == Some(&depth.to_string()))
            .map(|(_, node)| node)
    }

    /// Of the table, which comes first in FROM.
    pub fn column_numbers(&self) -> impl Iterator<Item = i32> + '_ {
        let table = self
            .0
            .children_in(":jointree")
            .flat_map(Node::children)
            .find_map(|item| item.value(":rtindex"));
        self.variables()
            .filter(move |node| node.value(":varno") == table)
            .filter_map(column_number)
    }

    pub fn can_fail(&self, functions: &[Function]) -> bool {
        let is_safe = |node: &Node| {
            is_among(node.tag, INFALLIBLE_NODES) || (node.tag == "COERCEVIAIO" && may_be_text(node))
        };
        !self.nodes().all(is_safe)
            || functions
                .iter()
                .any(|function| !function.builtin || !is_among(&function.name, INFALLIBLE))
    }

    /// The text of a date follows the session's settings, and no function in the tree shows that.
    pub fn is_immutable(&self, functions: &[Function]) -> bool {
        let is_date = |node: &&Node| {
            node.first_value(&TYPE_FIELDS)
                .is_some_and(|oid| is_among(oid, DATE_TYPE_OIDS))
        };
        let spells_a_date =
            |node: &Node| node.tag == "COERCEVIAIO" && node.all().iter().any(is_date);
        functions.iter().all(|function| function.volatility == 'i')
            && !self.has("SUBLINK")
            && !self.nodes().any(spells_a_date)
    }

    /// Whether it turns text into a value of this type for each row.
    pub fn parses(&self, type_oid: u32) -> bool {
        self.nodes().any(|node| {
            node.tag == "COERCEVIAIO" && node.value(":resulttype") == Some(&type_oid.to_string())
        })
    }

    pub fn is_aggregate(&self) -> bool {
        self.0.value(":hasAggs") == Some("true")
    }

    pub fn terms(&self) -> Vec<String> {
        self.expressions().flat_map(Node::terms).collect()
    }

    /// `deparsed` is the view's definition as PostgreSQL prints it.
    pub fn objection(
        &self,
        expression: &Expression,
        deparsed: &str,
        functions: &[Function],
    ) -> Option<String> {
        if self
            .nodes()
            .any(|node| node.value(":rtekind") == Some(RELATION))
        {
            return Some(objections::reads_a_table());
        }
        if self.0.value(":hasWindowFuncs") == Some("true") {
            return Some(objections::has_a_window());
        }
        if self.0.value(":hasTargetSRFs") == Some("true") {
            return Some("returns a set of rows; use a function that returns an array".into());
        }
        if self
            .variables()
            .filter_map(column_number)
            .any(|number| number <= 0)
        {
            return Some(objections::stale(
                "reads a whole row or a system column",
                "name the columns",
            ));
        }
        if self.has("SQLVALUEFUNCTION") || self.names_the_clock(expression, deparsed) {
            return Some(objections::reads_the_clock());
        }
        if self.may_spell_the_clock(expression) {
            let what = "makes a date from computed or escaped text, which can be a word such as now that reads the clock";
            return Some(objections::stale(what, "write the date as a plain literal"));
        }
        if let Some(function) = functions.iter().find(|function| !function.is_harmless()) {
            let fix = if function.builtin {
                USE_A_COLUMN
            } else {
                "if it reads only its arguments, declare it IMMUTABLE, or call it from a function of yours that is"
            };
            return Some(objections::stale(
                &format!(
                    "calls {}(), whose result can change while the row does not",
                    function.name
                ),
                fix,
            ));
        }
        if let Some(function) = functions
            .iter()
            .find(|function| self.nodes().any(|node| function.takes_default_in(node)))
        {
            return Some(objections::stale(
                &format!("calls {}() with a default that can change", function.name),
                "give every argument",
            ));
        }
        if self.nodes().any(|node| lacks_collation(node, functions)) {
            return Some(
                "mixes two collations, and PostgreSQL will not choose one; add COLLATE to one side"
                    .into(),
            );
        }
        let unknown = self
            .nodes()
            .find(|node| !is_among(node.tag, KNOWN_NODES) && !is_among(node.tag, SUBQUERY_NODES))?;
        let fix = "if it reads only the row, wrap it in a function that is declared IMMUTABLE";
        Some(format!(
            "has a construct that indexpipe cannot judge ({}); {fix}",
            unknown.tag
        ))
    }

    /// `'today'::date` is a constant by the time that it is parsed: the word is then gone.
    fn names_the_clock(&self, expression: &Expression, deparsed: &str) -> bool {
        let in_literals: usize = expression
            .literals
            .iter()
            .map(|literal| clock_words(literal))
            .sum();
        let in_deparsed: usize = LEXER
            .split_checked(deparsed)
            .iter()
            .filter(|token| token.kind == TokenKind::Literal)
            .map(|literal| clock_words(tokens::contents(literal)))
            .sum();
        in_literals > in_deparsed || (in_literals > 0 && self.nodes().any(parses_a_date))
    }

    fn may_spell_the_clock(&self, expression: &Expression) -> bool {
        let is_date = |node: &Node| {
            node.value(":consttype")
                .is_some_and(|oid| is_among(oid, DATE_TYPE_OIDS))
        };
        let mut late = self.nodes().filter(|node| parses_a_date(node));
        let has_date = self
            .nodes()
            .any(|node| is_date(node) || parses_a_date(node));
        let is_computed_text =
            |node: &&Node| function_of(node).is_some() && !reads_the_row(node) && may_be_text(node);
        (expression.has_escaped_letters && has_date)
            || late.any(|cast| cast.all().iter().any(is_computed_text))
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn function_of(node: &Node) -> Option<u32> {
    node.first_value(&[":funcid", ":opfuncid", ":aggfnoid", ":winfnoid"])?
        .parse()
        .ok()
}

fn column_number(variable: &Node) -> Option<i32> {
    variable.value(":varattno")?.parse().ok()
}

fn reads_the_row(node: &Node) -> bool {
    node.all()
        .iter()
        .any(|node| ["VAR", "CASETESTEXPR", "AGGREF"].contains(&node.tag))
}

fn may_be_text(node: &Node) -> bool {
    node.first_value(&TYPE_FIELDS)
        .is_some_and(|oid| TEXT_TYPE_OIDS.contains(&oid))
}

/// Whether it turns text into a date each time that the query runs.
fn parses_a_date(node: &Node) -> bool {
    let ty = match node.tag {
        "COERCEVIAIO" => node.value(":resulttype"),
        "JSONEXPR" => node
            .children_in(":returning")
            .find_map(|returning| returning.value(":typid")),
        _ => None,
    };
    ty.is_some_and(|oid| is_among(oid, DATE_TYPE_OIDS))
}

/// PostgreSQL accepts such a call, and fails for each row when it runs.
fn lacks_collation(node: &Node, functions: &[Function]) -> bool {
    let function = functions
        .iter()
        .find(|function| Some(function.oid) == function_of(node));
    let needs_none = function.is_some_and(|function| {
        !function.builtin || function.name == "textcat" || function.is_listed()
    });
    let is_collatable = |argument: &Node| {
        may_be_text(argument) || argument.value(":varcollid").is_some_and(|oid| oid != "0")
    };
    node.value(":inputcollid") == Some("0")
        && !needs_none
        && node.children_in(":args").any(is_collatable)
}

fn clock_words(text: &str) -> usize {
    let words = text.split(|c: char| !c.is_ascii_alphabetic());
    words
        .filter(|word| {
            CLOCK_WORDS
                .iter()
                .any(|clock| clock.eq_ignore_ascii_case(word))
        })
        .count()
}

impl Function {
    fn takes_default_in(&self, call: &Node) -> bool {
        let given = call.children_in(":args").count();
        function_of(call) == Some(self.oid)
            && self
                .arguments_with_unsteady_default
                .is_some_and(|all| given < all)
    }

    fn is_listed(&self) -> bool {
        is_among(&self.name, HARMLESS)
            || HARMLESS_PREFIXES
                .iter()
                .any(|prefix| self.name.starts_with(prefix))
    }

    fn is_harmless(&self) -> bool {
        self.volatility == 'i'
            || (self.volatility == 's' && self.builtin && self.is_listed() && !self.gives_timetz)
    }
}
