//! Finds the keys for which a query fails. The search runs inside the server, so it costs no round trip and no line in
//! the server's log for each bad row.

use crate::{
    document::{key::Key, plan::Column},
    source::{
        postgres::{
            connection::{client::CallError, pool::Read},
            sql,
        },
        snapshot::Failures,
    },
};

/// The classes of SQLSTATE that tell of the server, the session or the transaction. Any other error may be a row's.
pub const NOT_A_ROWS: [&str; 11] = [
    "08", "25", "26", "28", "3D", "40", "53", "55", "57", "58", "72",
];

/// An error that the query gives with no keys at all is no row's, and is returned as it is.
pub async fn failures(
    read: &Read,
    query: &str,
    columns: &[Column],
    keys: &[Key],
) -> Result<Failures, CallError> {
    let given = serde_json::json!({
        // Counting whole rows makes PostgreSQL compute every cell.
        "query": format!("select count(\"ip:row\") from ({query}) \"ip:row\""),
        "casts": format!("select count(*) from {}", sql::unnest(columns)),
        "keys": Key::transpose(keys, columns.len()),
    });
    read.query_cached(
        "select set_config('indexpipe.sift', $1, true)",
        &[&given.to_string()],
    )
    .await?;
    read.batch_execute(&search(columns.len())).await?;
    Ok(read
        .json("select current_setting('indexpipe.sift')::json", &[])
        .await?
        .remove(0))
}

/// Cuts each span of keys that fails into four, down to single keys.
fn search(width: usize) -> String {
    let declare = |n| {
        format!("k{n} text[] := array(select jsonb_array_elements_text(given -> 'keys' -> {n}));")
    };
    let arrays: String = (0..width).map(declare).collect();
    let span = sql::list((0..width).map(|n| format!("k{n}[low:high]")));
    let not_a_rows = sql::list(NOT_A_ROWS.map(sql::literal));
    format!(
        "do $$
        declare
            given jsonb := current_setting('indexpipe.sift'); query text := given ->> 'query'; {arrays}
            lows int[] := '{{1}}'; highs int[] := array[cardinality(k0)]; top int := 1;
            low int := 1; high int := 0; step int; said text; positions text[] := '{{}}'; reasons text[] := '{{}}';
        begin
            execute query using {span};
            while top > 0 loop
                low := lows[top]; high := highs[top]; top := top - 1;
                begin
                    execute query using {span};
                    continue;
                exception when others or assert_failure then
                    if left(sqlstate, 2) in ({not_a_rows}) then raise; end if;
                    said := left(sqlerrm, 500);
                end;
                if low < high then
                    step := (high - low + 4) / 4;
                    for start in low..high by step loop
                        top := top + 1; lows[top] := start; highs[top] := least(start + step - 1, high);
                    end loop;
                    continue;
                end if;
                begin
                    execute given ->> 'casts' using {span};
                exception when data_exception or syntax_error then
                    said := null;
                end;
                positions := positions || (low - 1)::text; reasons := reasons || said;
            end loop;
            perform set_config('indexpipe.sift', json_object(positions, reasons)::text, true);
        end $$"
    )
}
