//! Infers from a query how a change in each of its tables can reach its rows. There is no I/O here.
//!
//! Rule 1 needs only a way from a changed row to the documents that the row *may* affect. So the
//! question for each place at which a table is read is this: for one document, which rows of the
//! table could be taken away with no effect on that document? Equalities give the answer. In
//! `products p left join brands b on b.id = p.brand_id`, only those brands matter whose `id` is the
//! `brand_id` of a product that matters.
//!
//! 1. `build` parses the query and its views into a `model`.
//! 2. `walk` carries the equalities, as `facts`, down to each table. A LIMIT, a window or an
//!    aggregate over all rows stops them.
//! 3. `rules` lists the links that those facts allow. It asks `origins` which tables give a value.
//! 4. `choice` picks links that lead to the key, and `routes` writes them down.

mod build;
mod choice;
mod facts;
mod model;
mod origins;
mod routes;
mod rules;
mod survey;
mod syntax;
mod value;
mod walk;

pub use routes::{Route, RouteHop};
pub use survey::{
    Inference, Question, TableRoutes, ValueSource, clock_use_of_expression, infer, table_names,
};
