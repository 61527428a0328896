//! A PostgreSQL database with items and their categories, as a `Source`.
//!
//! It keeps every state that it has been in. It answers the real dialect's statements, which it tells
//! apart by their text, and it sends Debezium's events.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use indexpipe::{
    api::Reason,
    document::{
        key::{Key, KeyRange},
        plan::{ChangedAtColumn, Column, TableName},
        version::TicketNumber,
    },
    fault::{Fault, Result},
    source::{
        affected::Assumptions,
        backend::EventCheck,
        changed_at::ChangedAtUpdates,
        dialect::Dialect,
        direction::Direction,
        expression::Expression,
        postgres::PostgresDialect,
        snapshot::{FailingKeys, Read, Row, Rows, Snapshot, StatementError},
        ticket::{PATIENCE, Ticket, Transaction},
    },
    sync::contracts::{ChangeSource, Source},
    verify::tally::Count,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    kafka::PARTITIONS,
    setup::Setup,
    world::{Client, World, outage},
};

/// The engine refuses a document with this name.
pub const UNMAPPABLE: &str = "unmappable";
/// An expression fails on a row with this name.
pub const FAILING: &str = "failing";
/// A row with this name takes longer to read than any limit allows.
pub const SLOW: &str = "slow";
/// The model refuses this text.
pub const REFUSED: &str = "refused";

/// Items from this id on, and their category, are never written once they are there. Differences are
/// planted among them, since no change can repair those by chance.
pub const FIRST_QUIET_ID: i64 = 9000;
pub const QUIET_ITEMS: i64 = 4;
const QUIET_CATEGORY: i64 = 99;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub name: &'static str,
    /// The state in which the row was last written.
    pub stamp: usize,
    pub is_hidden: bool,
    pub shop: Option<i64>,
    pub category: i64,
}

/// Commit number `n` leads to state `n`. State 0 is what the database began with.
struct Commit {
    /// Decoding can announce a commit before other sessions see it.
    visible_at: Instant,
    replayed_at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Statement {
    Items,
    Categories,
    PresentItems,
    ExistingItems,
    Routes,
    ItemsOfCategories,
}

pub struct Database {
    commits: Vec<Commit>,
    /// Each row's versions, with the state from which each holds.
    items: BTreeMap<i64, Vec<(usize, Option<Item>)>>,
    /// The states in which each category was renamed.
    categories: BTreeMap<i64, Vec<usize>>,
    /// For each ticket, the state that was visible when it was taken.
    pub tickets: Vec<usize>,
    statements: Arc<BTreeMap<String, Statement>>,
    started_at: Instant,
    /// What the lookup of a category's items takes, for each category.
    pub lookup_time: Duration,
}

impl Database {
    pub fn new(setup: &Setup) -> Self {
        let mut items = BTreeMap::new();
        for id in (1..=setup.items).chain(FIRST_QUIET_ID..FIRST_QUIET_ID + QUIET_ITEMS) {
            let category = match id {
                FIRST_QUIET_ID.. => QUIET_CATEGORY,
                ..12 => id % 3,
                _ => 0,
            };
            let item = Item {
                name: "a",
                stamp: 0,
                is_hidden: false,
                shop: Some(id % 3),
                category,
            };
            items.insert(id, vec![(0, Some(item))]);
        }
        Self {
            commits: Vec::new(),
            items,
            categories: BTreeMap::new(),
            tickets: Vec::new(),
            statements: Arc::new(statements(setup)),
            started_at: Instant::now(),
            lookup_time: Duration::ZERO,
        }
    }

    pub fn latest(&self) -> usize {
        self.commits.len()
    }

    pub fn visible(&self) -> usize {
        self.commits
            .partition_point(|commit| commit.visible_at <= Instant::now())
    }

    fn replayed(&self) -> usize {
        self.commits
            .partition_point(|commit| commit.replayed_at <= Instant::now())
    }

    pub fn item(&self, id: i64, state: usize) -> Option<&Item> {
        let (_, item) = self
            .items
            .get(&id)?
            .iter()
            .rev()
            .find(|(since, _)| *since <= state)?;
        item.as_ref()
    }

    /// Every id that a row has ever had.
    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.items.keys().copied()
    }

    pub fn category_stamp(&self, category: i64, state: usize) -> usize {
        let renames = self.categories.get(&category).into_iter().flatten();
        renames.copied().rfind(|since| *since <= state).unwrap_or(0)
    }

    fn ids_in_category(&self, category: i64, state: usize) -> BTreeSet<i64> {
        self.ids()
            .filter(|&id| {
                self.item(id, state)
                    .is_some_and(|item| item.category == category)
            })
            .collect()
    }

    fn ids_in_range(&self, range: &KeyRange) -> Vec<i64> {
        let after = range.after.as_ref().map_or(i64::MIN, number);
        let until = range.until.as_ref().map_or(i64::MAX, number);
        self.ids()
            .filter(|&id| id > after && id <= until && self.item(id, self.visible()).is_some())
            .collect()
    }

    pub fn next_range(&self, after: Option<Key>, rows: usize) -> KeyRange {
        let mut range = KeyRange { after, until: None };
        range.until = self.ids_in_range(&range).get(rows - 1).copied().map(key);
        range
    }

    fn micros(&self) -> i64 {
        self.started_at.elapsed().as_micros() as i64
    }
}

fn statements(setup: &Setup) -> BTreeMap<String, Statement> {
    let plan = setup.plan();
    let dialect: &dyn Dialect = &PostgresDialect;
    let mut statements = BTreeMap::new();
    for query in dialect.queries(&plan) {
        statements.insert(
            query.sql,
            [Statement::Items, Statement::Categories][query.node],
        );
    }
    statements.insert(dialect.present(&plan), Statement::PresentItems);
    statements.insert(dialect.existing(&plan), Statement::ExistingItems);
    for lookup in dialect.lookups(&plan) {
        statements.extend(lookup.evaluation.map(|sql| (sql, Statement::Routes)));
        statements.extend(lookup.sql.map(|sql| (sql, Statement::ItemsOfCategories)));
    }
    statements
}

pub fn key(id: i64) -> Key {
    Key::new([Some(id.to_string())]).unwrap()
}

pub fn number(key: &Key) -> i64 {
    key.id().parse().unwrap()
}

impl World {
    /// Inserts, updates or deletes an item.
    pub fn write_item(&mut self, id: i64, mut item: Option<Item>) {
        let before = self.database.item(id, self.database.latest()).cloned();
        if before.is_none() && item.is_none() {
            return;
        }
        let state = self.commit();
        if let Some(item) = &mut item {
            item.stamp = state;
        }
        self.log(|| format!("commit {state}: item {id} = {item:?}"));
        self.database
            .items
            .entry(id)
            .or_default()
            .push((state, item.clone()));

        let row = |item: Option<Item>| {
            item.map(|Item { name, stamp, is_hidden, shop, category }| {
                json!({"id": id, "name": name, "stamp": stamp, "hidden": i64::from(is_hidden), "shop": shop, "category": category})
            })
        };
        let event = self.event("items", row(before), row(item));
        self.publish(id as usize % PARTITIONS, event, [id].into());
    }

    pub fn rename_category(&mut self, category: i64) {
        let before = self
            .database
            .category_stamp(category, self.database.latest());
        let state = self.commit();
        self.log(|| format!("commit {state}: category {category}"));
        self.database
            .categories
            .entry(category)
            .or_default()
            .push(state);

        let row = |stamp| Some(json!({"id": category, "stamp": stamp}));
        let event = self.event("categories", row(before), row(state));
        let affected = self.database.ids_in_category(category, state);
        self.publish(category as usize % PARTITIONS, event, affected);
    }

    fn commit(&mut self) -> usize {
        let mut visible_at = Instant::now();
        if self.happens(0.3) {
            visible_at += self.up_to(Duration::from_millis(800));
        }
        let mut replayed_at = visible_at + self.up_to(self.setup.replica_lag.unwrap_or_default());
        if let Some(previous) = self.database.commits.last() {
            visible_at = visible_at.max(previous.visible_at);
            replayed_at = replayed_at.max(previous.replayed_at).max(visible_at);
        }
        self.database.commits.push(Commit {
            visible_at,
            replayed_at,
        });
        self.database.latest()
    }

    fn event(&self, table: &str, before: Option<Value>, after: Option<Value>) -> Vec<u8> {
        let operation = match (&before, &after) {
            (None, _) => "c",
            (_, None) => "d",
            _ => "u",
        };
        let source = json!({"schema": "public", "table": table, "txId": self.database.latest(), "ts_us": self.database.micros()});
        json!({"op": operation, "before": before, "after": after, "source": source})
            .to_string()
            .into_bytes()
    }
}

impl Client {
    /// A ticket with this number, which has seen nothing in particular.
    pub fn ticket_numbered(&self, number: TicketNumber, taken: Instant) -> Ticket {
        Ticket {
            number,
            first_number: TicketNumber(0),
            source: Default::default(),
            lineage: Default::default(),
            micros: self.world.lock().database.micros(),
            taken,
            lacks_a_transaction: false,
        }
    }

    pub async fn snapshot_of(
        &self,
        state_of: impl FnOnce(&Database) -> usize,
        time_limit: Duration,
    ) -> Result<Snapshot> {
        let state = self.call(|world| {
            let state = state_of(&world.database);
            if state < world.database.latest() {
                world.note("a read older than the newest commit");
            }
            state
        });
        let read = Reading {
            client: self.clone(),
            state: state.await?,
            deadline: Instant::now() + time_limit,
        };
        Ok(Snapshot::new(&PostgresDialect, Box::new(read), time_limit))
    }
}

#[async_trait]
impl Source for Client {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    async fn ticket(&self, transactions: &[Transaction]) -> Result<Ticket> {
        if let Some(last) = transactions.iter().filter_map(Transaction::id).max() {
            let visible_at = self.world.lock().database.commits[last as usize - 1].visible_at;
            sleep_until(visible_at).await;
        }
        let taken = Instant::now();
        let number = self.call(|world| {
            world.database.tickets.push(world.database.visible());
            let number = world.database.tickets.len();
            world.log(|| {
                format!(
                    "{}: ticket {number} sees {}",
                    self.name,
                    world.database.visible()
                )
            });
            number
        });
        Ok(self.ticket_numbered(TicketNumber(number.await? as u64), taken))
    }

    async fn require_present_server(&self, _: &Ticket) -> Result<()> {
        self.call(|_| ()).await
    }

    async fn snapshot(&self, ticket: &Ticket, time_limit: Duration) -> Result<Snapshot> {
        let replayed_at = {
            let mut world = self.world.lock();
            let seen = world.database.tickets[ticket.number.0 as usize - 1];
            if world.setup.replica_lag.is_some() && world.database.replayed() < seen {
                world.note("a read from a replica that is behind");
                Some(world.database.commits[seen - 1].replayed_at)
            } else {
                None
            }
        };
        if let Some(replayed_at) = replayed_at {
            if replayed_at > Instant::now() + PATIENCE {
                sleep(PATIENCE).await;
                return Err(Fault::new(Reason::ReplicaBehind, "The replica is behind."));
            }
            sleep_until(replayed_at).await;
        }
        self.snapshot_of(Database::replayed, time_limit).await
    }

    async fn next_range(&self, after: Option<Key>, rows: usize) -> Result<KeyRange> {
        self.call(|world| world.database.next_range(after, rows))
            .await
    }

    async fn ids_in(&self, range: &KeyRange, limit: usize) -> Result<(Vec<Key>, Option<KeyRange>)> {
        let ids = self
            .call(|world| world.database.ids_in_range(range))
            .await?;
        let keys: Vec<Key> = ids.iter().take(limit).copied().map(key).collect();
        let rest = (ids.len() > limit).then(|| KeyRange {
            after: keys.last().cloned(),
            until: range.until.clone(),
        });
        Ok((keys, rest))
    }

    async fn outer_ids(&self) -> Result<Vec<Key>> {
        let (ids, _) = self.ids_in(&KeyRange::default(), usize::MAX).await?;
        Ok(ids.first().into_iter().chain(ids.last()).cloned().collect())
    }

    async fn ids_beside_each(
        &self,
        places: &[Key],
        direction: Direction,
        rows: usize,
    ) -> Result<Vec<Key>> {
        self.call(|world| {
            let mut ids = Vec::new();
            for place in places {
                let place = Some(place.clone());
                let nearest = match direction {
                    Direction::After => world.database.ids_in_range(&KeyRange {
                        after: place,
                        until: None,
                    }),
                    Direction::UpTo => {
                        let before = world.database.ids_in_range(&KeyRange {
                            after: None,
                            until: place,
                        });
                        before.into_iter().rev().collect()
                    }
                };
                ids.extend(nearest.into_iter().take(rows).map(key));
            }
            ids
        })
        .await
    }

    async fn rows_without_own_id(&self, _: &KeyRange) -> Result<Count> {
        self.call(|_| Count::default()).await
    }

    async fn exclude_failing_join_rows(&self) -> Result<bool> {
        Ok(false)
    }
}

/// The plan has no `changedAt` and no join by an expression, and its events say all that they seem to.
#[async_trait]
impl ChangeSource for Client {
    async fn check_events(&self, _: &BTreeMap<TableName, Assumptions>) -> Result<EventCheck> {
        self.call(|_| EventCheck::default()).await
    }

    async fn prepare_changed_at(&self) -> Result<()> {
        unreachable!()
    }

    async fn record_changed_at(
        &self,
        _: &ChangedAtColumn,
        _: &ChangedAtUpdates,
    ) -> Result<Vec<Key>> {
        unreachable!()
    }

    fn note_failing_join(&self) {
        unreachable!()
    }

    async fn ids_where(&self, range: &KeyRange, _: &Expression) -> Result<Vec<Key>> {
        Ok(self.ids_in(range, usize::MAX).await?.0)
    }
}

/// A transaction that reads one state.
struct Reading {
    client: Client,
    state: usize,
    deadline: Instant,
}

struct TextRow(Vec<Option<String>>);

impl Row for TextRow {
    fn position(&self) -> i64 {
        self.0[0].as_ref().unwrap().parse().unwrap()
    }

    fn width(&self) -> usize {
        self.0.len()
    }

    fn text(&self, column: usize) -> Option<&str> {
        self.0[column].as_deref()
    }
}

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

impl Reading {
    fn statement(&self, query: &str) -> Statement {
        self.client.world.lock().database.statements[query]
    }

    /// The name of an item that the statement reads for its document.
    fn name_read(&self, statement: Statement, key: &Key) -> Option<&'static str> {
        if statement != Statement::Items {
            return None;
        }
        let world = self.client.world.lock();
        world
            .database
            .item(number(key), self.state)
            .filter(|item| !item.is_hidden)
            .map(|item| item.name)
    }

    /// Takes the statement's time, or fails at the deadline.
    async fn execute(&self, statement: Statement, keys: &[&Key]) -> Result<(), StatementError> {
        self.client.travel().await.map_err(StatementError::Fault)?;
        let mut ends_at = Instant::now();
        if keys
            .iter()
            .any(|key| self.name_read(statement, key) == Some(SLOW))
        {
            ends_at += Duration::from_secs(3600);
        }
        if statement == Statement::ItemsOfCategories {
            ends_at += self.client.world.lock().database.lookup_time * keys.len() as u32;
        }
        if ends_at > self.deadline && ends_at > Instant::now() {
            sleep_until(self.deadline + Duration::from_millis(1)).await;
            return Err(StatementError::Cancelled(outage()));
        }
        sleep_until(ends_at).await;
        Ok(())
    }

    fn rows_for(&self, statement: Statement, position: usize, key: &Key) -> Vec<TextRow> {
        let world = self.client.world.lock();
        let database = &world.database;
        match statement {
            Statement::Routes => vec![TextRow(key.parts().map(text).collect())],
            Statement::ItemsOfCategories => {
                let ids = database.ids_in_category(number(key), self.state);
                ids.into_iter().map(|id| TextRow(vec![text(id)])).collect()
            }
            Statement::Categories => vec![TextRow(vec![
                text(position),
                text(database.category_stamp(number(key), self.state)),
            ])],
            Statement::Items | Statement::PresentItems | Statement::ExistingItems => {
                let item = database.item(number(key), self.state);
                let Some(item) =
                    item.filter(|item| !item.is_hidden || statement == Statement::ExistingItems)
                else {
                    return Vec::new();
                };
                let mut cells = vec![text(position), text(key.id())];
                if world.setup.is_routed {
                    cells.push(item.shop.and_then(text));
                }
                if statement == Statement::Items {
                    cells.extend([text(item.name), text(item.stamp), text(item.category)]);
                }
                vec![TextRow(cells)]
            }
        }
    }
}

#[async_trait]
impl Read for Reading {
    fn boot(&self) -> &str {
        ""
    }

    async fn align_clock(&mut self, ticket_micros: i64) -> Result<i64> {
        Ok(ticket_micros)
    }

    async fn rows<'a>(
        &'a mut self,
        query: &str,
        _: &[Column],
        keys: &[Option<&Key>],
    ) -> Result<Rows<'a>, StatementError> {
        let statement = self.statement(query);
        let given: Vec<&Key> = keys.iter().flatten().copied().collect();
        self.execute(statement, &given).await?;
        if given
            .iter()
            .any(|key| self.name_read(statement, key) == Some(FAILING))
        {
            return Err(StatementError::BadRow("division by zero".into()));
        }

        let mut rows: Vec<Result<Box<dyn Row>, StatementError>> = Vec::new();
        for (key, position) in keys.iter().zip(1..) {
            for row in key.map_or(Vec::new(), |key| self.rows_for(statement, position, key)) {
                rows.push(Ok(Box::new(row)));
            }
        }
        Ok(stream::iter(rows).boxed())
    }

    async fn failures(
        &mut self,
        query: &str,
        _: &[Column],
        keys: &[Key],
    ) -> Result<FailingKeys, StatementError> {
        let statement = self.statement(query);
        self.execute(statement, &keys.iter().collect::<Vec<_>>())
            .await?;
        let failing = keys
            .iter()
            .enumerate()
            .filter(|(_, key)| self.name_read(statement, key) == Some(FAILING));
        Ok(failing
            .map(|(position, _)| (position, text("division by zero")))
            .collect())
    }

    async fn end(self: Box<Self>) -> Result<()> {
        self.client.travel().await
    }
}
