//! What both kinds of database do, each in its own way.

use indexpipe::{
    api::DatabaseKind,
    document::version::TicketNumber,
    operator::model::MarkerTicket,
    protocol::{
        lineage::{Lineage, Site},
        source_id::SourceId,
    },
};

use crate::{
    mysql, postgres,
    world::{COPY, Change, SERVER_OF, World},
};

impl World {
    pub fn source_id(&self, database: usize) -> SourceId {
        match self.kind {
            DatabaseKind::Postgres => postgres::server::source_id(database),
            DatabaseKind::MySql => mysql::server::source_id(self, database),
        }
    }

    pub fn site(&self, database: usize) -> Site {
        let address = SERVER_OF[database];
        let server = self.server(database);
        let lineage = Lineage {
            boot: format!("{address}/{}", server.started),
            timeline: server.timeline.to_string(),
            address: address.to_string(),
        };
        Site {
            id: self.source_id(database),
            lineage,
        }
    }

    pub fn database_at(&self, site: &Site) -> usize {
        if site.lineage.address == SERVER_OF[COPY].to_string() {
            return COPY;
        }
        match self.kind {
            DatabaseKind::Postgres => site.id.database.unwrap() as usize,
            DatabaseKind::MySql => mysql::server::database_in(&site.id),
        }
    }

    pub fn gives_tickets(&self, database: usize) -> bool {
        let server = self.server(database);
        let is_open = match self.kind {
            DatabaseKind::Postgres => true,
            DatabaseKind::MySql => mysql::server::open_counter(server).is_some(),
        };
        is_open && !server.is_down
    }

    /// Returns the next ticket of a database that gives tickets.
    pub fn take_ticket(&mut self, database: usize) -> u64 {
        match self.kind {
            DatabaseKind::Postgres => postgres::server::take_ticket(self, database),
            DatabaseKind::MySql => mysql::server::take_ticket(self, database),
        }
    }

    /// Commits a marker with the present time, in a database that gives tickets.
    pub fn mark(&mut self, database: usize) -> MarkerTicket {
        let number = TicketNumber(self.take_ticket(database));
        self.log(database, Change::Marker(self.now.to_string()));
        MarkerTicket {
            site: self.site(database),
            xid: self.server(database).postgres.xid,
            number,
        }
    }

    pub fn log(&mut self, database: usize, change: Change) {
        match self.kind {
            DatabaseKind::Postgres => postgres::server::log(self, database, change),
            DatabaseKind::MySql => mysql::server::log(self, database, change),
        }
    }

    /// Returns the changes in a database's log that have yet to reach Kafka.
    pub fn unreadable(&self, database: usize) -> Vec<&Change> {
        match self.kind {
            DatabaseKind::Postgres => postgres::server::unreadable(self, database),
            DatabaseKind::MySql => mysql::server::unreadable(self, database),
        }
    }

    /// Changes a row, and leaves no trace of that in the log.
    pub fn change_a_row_unseen(&mut self, database: usize) {
        let id = self.random.usize(..2);
        self.databases[database].rows[0][id] = self.next();
    }
}
