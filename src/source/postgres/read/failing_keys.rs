//! Finds the keys for which a query fails, so that one bad row does not hold up its whole batch.
//!
//! The search runs inside the server, in a DO statement. So a bad row costs neither a round trip
//! nor a line in the server's log. A DO statement takes no parameters and gives no rows, so both
//! its input and its result pass through the setting `indexpipe.failing_keys`.

use serde_json::json;
use tokio_postgres::error::SqlState;

use crate::{
    document::{key::Key, plan::Column},
    source::{
        postgres::{
            connection::{
                error::{CallError, SERVER_CLASSES},
                transaction::OpenTransaction,
            },
            sql,
        },
        snapshot::FailingKeys,
    },
};

const SET_INPUT: &str = "select set_config('indexpipe.failing_keys', $1, true)";
const GET_RESULT: &str = "select current_setting('indexpipe.failing_keys')::json";

/// Returns the positions of the keys for which `query` fails, each with the server's message.
///
/// If the query fails with no keys at all, then no row is to blame, and that error is returned.
pub async fn find(
    read: &OpenTransaction,
    query: &str,
    columns: &[Column],
    keys: &[Key],
) -> Result<FailingKeys, CallError> {
    let input = json!({
        // Counting whole rows makes PostgreSQL compute every cell.
        "query": format!("select count(\"ip:row\") from ({query}) \"ip:row\""),
        "casts": format!("select count(*) from {}", sql::unnest(columns)),
        "keys": Key::transpose(keys, columns.len()),
    });

    read.query_cached(SET_INPUT, &[&input.to_string()]).await?;
    read.batch_execute(&search_statement(columns.len())).await?;
    Ok(read.json(GET_RESULT, &[]).await?.remove(0))
}

/// Returns PL/pgSQL for an exception handler. It raises the error again if no row can have caused
/// the error.
pub fn raise_server_errors() -> String {
    let classes = sql::list(SERVER_CLASSES.map(sql::literal));
    let denied = sql::literal(SqlState::INSUFFICIENT_PRIVILEGE.code());
    format!("if left(sqlstate, 2) in ({classes}) or sqlstate = {denied} then raise; end if;")
}

/// Returns the DO statement, for keys of `key_width` columns.
///
/// The statement first runs the query for no keys. It then keeps a stack of spans of keys, in
/// `lows` and `highs`, and cuts each span that fails into four. When a single key fails, the
/// statement tries only the key's casts. If those fail too, the key is no valid input for its
/// columns, and its reason is null.
fn search_statement(key_width: usize) -> String {
    let mut key_arrays = String::new();
    let mut slices = Vec::new();
    for part in 0..key_width {
        key_arrays += &format!(
            "k{part} text[] := array(select jsonb_array_elements_text(given -> 'keys' -> {part}));"
        );
        slices.push(format!("k{part}[low:high]"));
    }
    let span = sql::list(slices);
    let raise_server_errors = raise_server_errors();

    format!(
        "do $$
        declare
            given jsonb := current_setting('indexpipe.failing_keys');
            query text := given ->> 'query';
            {key_arrays}
            lows int[] := '{{1}}';
            highs int[] := array[cardinality(k0)];
            top int := 1;
            low int := 1;
            high int := 0;
            step int;
            reason text;
            positions text[] := '{{}}';
            reasons text[] := '{{}}';
        begin
            execute query using {span};

            while top > 0 loop
                low := lows[top];
                high := highs[top];
                top := top - 1;

                begin
                    execute query using {span};
                    continue;
                exception when others or assert_failure then
                    {raise_server_errors}
                    reason := left(sqlerrm, 500);
                end;

                if low < high then
                    step := (high - low + 4) / 4;
                    for start in low..high by step loop
                        top := top + 1;
                        lows[top] := start;
                        highs[top] := least(start + step - 1, high);
                    end loop;
                    continue;
                end if;

                begin
                    execute given ->> 'casts' using {span};
                exception when data_exception or syntax_error then
                    reason := null;
                end;
                positions := positions || (low - 1)::text;
                reasons := reasons || reason;
            end loop;

            perform set_config('indexpipe.failing_keys', json_object(positions, reasons)::text, true);
        end $$"
    )
}
