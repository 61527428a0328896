//! What a single node of a parse tree means.
//!
//! Tags and fields have the names that PostgreSQL's source gives them. For example, a column is a
//! node with the tag `VAR`, and its field `:varattno` has the column's number.

use crate::source::postgres::catalog::node_tree::TreeNode;

/// The tag of a cast that prints a value as text, and parses that text as the other type.
const CAST_THROUGH_TEXT: &str = "COERCEVIAIO";

/// The nodes whose value follows from their children and from the functions that they name. An
/// expression with any other node is refused, unless the node is among [`SUBQUERY_TAGS`].
const KNOWN_TAGS: &str = "AGGREF ARRAYCOERCEEXPR ARRAYEXPR BOOLEANTEST BOOLEXPR CASE CASEEXPR \
    CASETESTEXPR CASEWHEN COALESCE COALESCEEXPR COERCETODOMAIN COERCEVIAIO COLLATE COLLATEEXPR \
    CONST DISTINCTEXPR FIELDSELECT FUNCEXPR JSONBEHAVIOR JSONCONSTRUCTOREXPR JSONEXPR JSONFORMAT \
    JSONISPREDICATE JSONRETURNING JSONVALUEEXPR MINMAX MINMAXEXPR NAMEDARGEXPR NULLIFEXPR NULLTEST \
    OPEXPR RELABELTYPE ROW ROWCOMPARE ROWCOMPAREEXPR ROWEXPR SCALARARRAYOPEXPR SORTGROUPCLAUSE \
    SUBSCRIPTINGREF TARGETENTRY VAR WHEN ARRAY";

/// The parts of a subquery whose value follows from their children and their functions.
const SUBQUERY_TAGS: &str = "ALIAS COMMONTABLEEXPR FROMEXPR JOINEXPR JSONTABLEPATH \
    JSONTABLEPATHSCAN JSONTABLESIBLINGJOIN PARAM QUERY RANGETBLENTRY RANGETBLFUNCTION RANGETBLREF \
    RTE SETOPERATIONSTMT SUBLINK TABLEFUNC WINDOWCLAUSE WINDOWFUNC";

/// The further parts that a whole query can have, and the keywords such as CURRENT_DATE.
const QUERY_TAGS: &str = "CONVERTROWTYPEEXPR CTECYCLECLAUSE CTESEARCHCLAUSE GROUPINGFUNC \
    GROUPINGSET RTEPERMISSIONINFO SQLVALUEFUNCTION";

/// The `:op` of CURRENT_DATE, CURRENT_TIMESTAMP and LOCALTIMESTAMP, with and without digits.
const COMPARABLE_CLOCK_KEYWORDS: &str = "0 3 4 7 8";

/// The `:op` of CURRENT_TIME and LOCALTIME, with and without digits.
const OTHER_CLOCK_KEYWORDS: &str = "1 2 5 6";

/// The nodes that cannot fail, unless a function that they name fails.
const INFALLIBLE_TAGS: &str =
    "COALESCE COALESCEEXPR CONST FUNCEXPR NULLIFEXPR OPEXPR RELABELTYPE TARGETENTRY VAR";

/// The types of dates and times, of their ranges, and of arrays of those. The input functions of
/// these types read the word `now` as the present time.
const DATE_TYPE_OIDS: &str = "1082 1083 1114 1184 1266 1182 1183 1115 1185 1270 3908 3910 3912 \
    3909 3911 3913 4533 4534 4535 6152 6153 6155";

/// The types `text`, `bpchar` and `varchar`.
const TEXT_TYPE_OIDS: &str = "25 1042 1043";

/// The `:rtekind` of an item in FROM that is a table or a view.
const RELATION_KIND: &str = "0";

/// The OID that stands for no collation.
const NO_COLLATION: &str = "0";

/// The fields in which the various nodes have the type of their result.
const RESULT_TYPE_FIELDS: [&str; 6] = [
    ":vartype",
    ":opresulttype",
    ":funcresulttype",
    ":resulttype",
    ":casetype",
    ":coalescetype",
];

/// The fields in which the various nodes have the function that they call.
const FUNCTION_FIELDS: [&str; 4] = [":funcid", ":opfuncid", ":aggfnoid", ":winfnoid"];

/// Returns true if `word` is in a list whose words are separated by spaces.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Returns true if we know how a node of this kind gets its value.
pub fn is_known(node: &TreeNode) -> bool {
    is_among(node.tag, KNOWN_TAGS)
        || is_among(node.tag, SUBQUERY_TAGS)
        || is_among(node.tag, QUERY_TAGS)
}

/// What a keyword such as CURRENT_DATE or CURRENT_USER reads.
#[derive(PartialEq)]
pub enum Keyword {
    ComparableClock,
    OtherClock,
    Session,
}

/// Returns what the node reads, if it is a keyword such as CURRENT_DATE.
pub fn keyword(node: &TreeNode) -> Option<Keyword> {
    if node.tag != "SQLVALUEFUNCTION" {
        return None;
    }
    match node.value(":op").unwrap_or_default() {
        op if is_among(op, COMPARABLE_CLOCK_KEYWORDS) => Some(Keyword::ComparableClock),
        op if is_among(op, OTHER_CLOCK_KEYWORDS) => Some(Keyword::OtherClock),
        _ => Some(Keyword::Session),
    }
}

/// Returns true if the node cannot fail, unless a function that it names fails.
pub fn is_infallible(node: &TreeNode) -> bool {
    is_among(node.tag, INFALLIBLE_TAGS) || (node.tag == CAST_THROUGH_TEXT && gives_text(node))
}

/// Returns the OID of the function that the node calls, if it calls one.
pub fn function_oid(node: &TreeNode) -> Option<u32> {
    node.first_value(&FUNCTION_FIELDS)?.parse().ok()
}

/// Returns the number of the column that a variable reads. A whole row has the number 0, and system
/// columns have negative numbers.
pub fn column_number(variable: &TreeNode) -> Option<i32> {
    variable.value(":varattno")?.parse().ok()
}

/// Returns true if the node is an item in FROM that names a table or a view.
pub fn is_table_or_view(node: &TreeNode) -> bool {
    node.value(":rtekind") == Some(RELATION_KIND)
}

/// Returns true if the node, or any node below it, gets its value from the row.
pub fn reads_the_row(node: &TreeNode) -> bool {
    node.all()
        .iter()
        .any(|part| matches!(part.tag, "VAR" | "CASETESTEXPR" | "AGGREF"))
}

/// Returns true if the node's result is text. A constant does not count.
pub fn gives_text(node: &TreeNode) -> bool {
    node.first_value(&RESULT_TYPE_FIELDS)
        .is_some_and(|oid| is_among(oid, TEXT_TYPE_OIDS))
}

pub fn is_date_constant(node: &TreeNode) -> bool {
    node.value(":consttype").is_some_and(is_date_type)
}

/// Returns true if the node is a cast through text to the type with this OID.
pub fn parses_text_as(node: &TreeNode, type_oid: u32) -> bool {
    node.tag == CAST_THROUGH_TEXT && node.value(":resulttype") == Some(&type_oid.to_string())
}

/// Returns true if the node turns text into a date each time that the query runs.
pub fn parses_a_date(node: &TreeNode) -> bool {
    let result_type = match node.tag {
        CAST_THROUGH_TEXT => node.value(":resulttype"),
        "JSONEXPR" => node
            .children_in(":returning")
            .find_map(|returning| returning.value(":typid")),
        _ => None,
    };
    result_type.is_some_and(is_date_type)
}

/// Returns true if the node is a cast through text that has a date in it, or gives one.
pub fn casts_a_date_through_text(node: &TreeNode) -> bool {
    node.tag == CAST_THROUGH_TEXT && node.all().into_iter().any(gives_a_date)
}

/// Returns true if the node is a call whose arguments have collations, of which PostgreSQL has
/// chosen none.
pub fn has_undecided_collation(node: &TreeNode) -> bool {
    node.value(":inputcollid") == Some(NO_COLLATION) && node.children_in(":args").any(is_collatable)
}

fn is_collatable(node: &TreeNode) -> bool {
    let is_collated_column = node
        .value(":varcollid")
        .is_some_and(|oid| oid != NO_COLLATION);
    gives_text(node) || is_collated_column
}

fn gives_a_date(node: &TreeNode) -> bool {
    node.first_value(&RESULT_TYPE_FIELDS)
        .is_some_and(is_date_type)
}

fn is_date_type(oid: &str) -> bool {
    is_among(oid, DATE_TYPE_OIDS)
}
