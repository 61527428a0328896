//! The words that may stand before an opening parenthesis in an expression.
//!
//! MySQL has no overloads, and its own functions win over stored functions of the same name. So a
//! name alone tells what is called.

use super::tokens::is_among;

/// Functions whose results follow from their arguments, under the settings that indexpipe pins.
const DETERMINISTIC: &str = "abs acos adddate addtime ascii asin atan atan2 bin bin_to_uuid \
    bit_count bit_length cast ceil ceiling char char_length character_length coalesce concat \
    concat_ws conv convert convert_tz cos cot crc32 date date_add date_format date_sub datediff \
    day dayname dayofmonth dayofweek dayofyear degrees elt exp export_set extract field \
    find_in_set floor format from_base64 from_days from_unixtime get_format greatest hex hour if \
    ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr interval is_ipv4 is_ipv6 is_uuid \
    isnull json_array json_array_append json_array_insert json_contains json_contains_path \
    json_depth json_extract json_insert json_keys json_length json_merge_patch json_merge_preserve \
    json_object json_overlaps json_quote json_remove json_replace json_search json_set json_table \
    json_type json_unquote json_valid json_value last_day lcase least left length ln locate log \
    log10 log2 lower lpad ltrim make_set makedate maketime md5 microsecond mid minute mod month \
    monthname nullif oct octet_length ord period_add period_diff pi point position pow power \
    quarter quote radians regexp_instr regexp_like regexp_replace regexp_substr repeat replace \
    reverse right round rpad rtrim sec_to_time second sha sha1 sha2 sign sin soundex space sqrt \
    str_to_date strcmp subdate substr substring substring_index subtime tan time time_format \
    time_to_sec timediff timestamp timestampadd timestampdiff to_base64 to_days to_seconds trim \
    truncate ucase unhex unix_timestamp upper uuid_to_bin week weekday weekofyear year yearweek \
    st_area st_asgeojson st_astext st_aswkt st_centroid st_contains st_distance st_distance_sphere \
    st_envelope st_geomfromgeojson st_geomfromtext st_latitude st_length st_longitude st_srid \
    st_within st_x st_y";

/// Aggregates whose result is the same in whatever order the rows come, if they are given exact
/// numbers.
const UNORDERED_AGGREGATES: &str = "avg bit_and bit_or bit_xor count max min sum";

/// Aggregates whose result can depend on the order of the rows.
const ORDERED_AGGREGATES: &str = "group_concat json_arrayagg json_objectagg std stddev stddev_pop \
    stddev_samp var_pop var_samp variance";

/// Keywords, types that take a length, and the functions that rank rows.
const SYNTAX: &str = "all and any as between binary by case columns datetime decimal distinct div \
    else exists float from having in join lateral like not of on or over regexp rlike row select \
    separator some then union using varbinary varchar when where xor row_number rank dense_rank";

/// The further keywords and window functions that a whole query can have. MySQL prints the two
/// `rollup_` functions in the definition of a view that has WITH ROLLUP.
const QUERY_SYNTAX: &str = "any_value cume_dist except first_value grouping index intersect key \
    lag last_value lead nth_value ntile partition percent_rank rollup rollup_group_item \
    rollup_sum_switcher straight_join values";

/// Returns the names of the functions that give one value for many rows.
pub fn aggregates() -> impl Iterator<Item = &'static str> {
    let lists = [
        UNORDERED_AGGREGATES,
        ORDERED_AGGREGATES,
        "any_value grouping",
    ];
    lists.into_iter().flat_map(str::split_whitespace)
}

/// Returns true if a word in lower case may stand before an opening parenthesis in a whole query.
pub fn is_allowed_in_query(word: &str) -> bool {
    is_allowed(word) || is_among(word, QUERY_SYNTAX)
}

/// Returns true if a word in lower case may stand before an opening parenthesis.
pub fn is_allowed(word: &str) -> bool {
    is_among(word, DETERMINISTIC)
        || is_among(word, UNORDERED_AGGREGATES)
        || is_among(word, ORDERED_AGGREGATES)
        || is_among(word, SYNTAX)
}

/// Returns true if a word in lower case names an aggregate for which the rows' order can matter.
pub fn is_ordered_aggregate(word: &str) -> bool {
    is_among(word, ORDERED_AGGREGATES)
}
