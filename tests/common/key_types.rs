//! The types that a key can have in PostgreSQL.

pub const EXTRA_TYPES: &str = "create extension citext; create extension ltree; create extension hstore;
    create type mood as enum ('sad', 'so, so'); create domain code as varchar(8); create type pair as (a int, b text);";

/// A type, and three different values of it.
pub const KEYS: [(&str, [&str; 3]); 27] = [
    ("smallint", ["-32768", "0", "7"]),
    (
        "bigint",
        [
            "9007199254740992",
            "9007199254740993",
            "-9223372036854775808",
        ],
    ),
    ("numeric", ["1.10", "12345678901234567890.123456789", "NaN"]),
    ("numeric(8, 2)", ["1.5", "-0.01", "100"]),
    ("float8", ["0.1", "1e300", "-Infinity"]),
    ("real", ["0.1", "16777216", "1e-30"]),
    ("text", ["null", "a\"b\\c\n", " 한글 🙂"]),
    ("varchar(5)", ["a", "A", "a "]),
    ("char(4)", ["a", "ab", " a"]),
    ("citext", ["Ab", "cD", "É"]),
    ("code", ["x", "y", "{z}"]),
    (
        "uuid",
        [
            "00000000-0000-4000-8000-000000000001",
            "FFFFFFFF-0000-4000-8000-000000000001",
            "10000000000040008000000000000001",
        ],
    ),
    ("date", ["2026-02-03", "0044-03-15 BC", "infinity"]),
    (
        "timestamp",
        [
            "2026-02-03 04:05:06.000007",
            "1500-03-01 00:00",
            "-infinity",
        ],
    ),
    (
        "timestamp(0)",
        ["1969-12-31 23:59:59", "12026-01-01", "infinity"],
    ),
    (
        "timestamptz",
        [
            "2026-02-03 04:05:06.789+09",
            "0001-01-01 00:00+00 BC",
            "infinity",
        ],
    ),
    ("time", ["00:00", "23:59:59.999999", "24:00"]),
    (
        "interval",
        [
            "1 year 2 mons 3 days 04:05:06.000007",
            "-1 day +2 hours",
            "-0.5 seconds",
        ],
    ),
    ("bytea", ["\\x00ff", "\\x5c", "abc"]),
    ("inet", ["10.0.0.1", "10.0.0.0/8", "::1"]),
    ("cidr", ["10.0.0.1", "10.0.0.0/8", "::1"]),
    (
        "macaddr",
        ["08:00:2b:01:02:03", "08002b010204", "08-00-2B-01-02-05"],
    ),
    ("ltree", ["a", "a.b", "a.b.c"]),
    ("oid", ["1", "4294967295", "3"]),
    ("int4range", ["[1,2)", "empty", "(,5]"]),
    ("jsonb", ["{\"a\": 1}", "[1.0]", "\"text\""]),
    ("date", ["1582-10-10", "0001-01-01", "-infinity"]),
];
