//! Chooses the links by which each table is followed.
//!
//! A link through another table counts only once that table has its own links. So the links never
//! form a circle, and every chain of them ends at the key.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    rules::{Link, Rule, Target},
    value::ItemId,
};

/// The links of each item that has a path.
pub type Chosen = BTreeMap<ItemId, Vec<Link>>;

/// How good a link must be in order to be taken.
#[derive(Clone, Copy, PartialEq)]
enum Standard {
    /// No other link of the table has more of its values. A link by the tenant alone thus waits
    /// for a link by the tenant and the order, which leads to far fewer documents.
    Narrowest,
    Any,
    /// Even a link to only some parts of the key.
    PartOfKey,
}

pub struct Chooser<'a> {
    pub rules: &'a BTreeMap<ItemId, Vec<Rule>>,
    pub key_width: usize,
}

/// Some links that fulfil a rule.
#[derive(Default)]
struct Choice {
    links: Vec<Link>,
    /// The number of tables that the paths go through, taken together.
    hops: usize,
}

/// The state of the choice for one item.
struct Attempt<'a> {
    standard: Standard,
    key_width: usize,
    /// Every link in the item's rules.
    rivals: Vec<&'a Link>,
    /// The hops of each item that has its links.
    hops: &'a BTreeMap<ItemId, usize>,
}

impl Chooser<'_> {
    pub fn choose(&self) -> Chosen {
        let standards = [Standard::Narrowest, Standard::Any, Standard::PartOfKey];
        let mut chosen = Chosen::new();
        let mut hops = BTreeMap::new();
        while let Some((item, choice)) = standards
            .iter()
            .find_map(|&standard| self.cheapest(standard, &hops))
        {
            hops.insert(item, choice.hops);
            chosen.insert(item, choice.links);
        }
        chosen
    }

    /// Returns the item without links that can have the shortest paths, with its links.
    fn cheapest(
        &self,
        standard: Standard,
        hops: &BTreeMap<ItemId, usize>,
    ) -> Option<(ItemId, Choice)> {
        let mut choices = Vec::new();
        for (&item, rules) in self.rules {
            if hops.contains_key(&item) {
                continue;
            }
            let attempt = Attempt {
                standard,
                key_width: self.key_width,
                rivals: rules.iter().flat_map(Rule::links).collect(),
                hops,
            };
            if let Some(choice) = attempt.all(rules).filter(Choice::can_be_followed) {
                choices.push((item, choice));
            }
        }
        choices.into_iter().min_by_key(|(_, choice)| choice.hops)
    }
}

impl Choice {
    /// A lookup can walk a tree along one pair of plain columns.
    fn can_be_followed(&self) -> bool {
        let mut trees = 0;
        for link in &self.links {
            if let Target::OwnRows(others) = &link.target {
                let mut values = link.own.iter().chain(others);
                if values.any(|value| value.as_column().is_none()) {
                    return false;
                }
                trees += 1;
            }
        }
        trees <= 1
    }

    fn value_count(&self) -> usize {
        self.links.iter().map(|link| link.own.len()).sum()
    }
}

impl Attempt<'_> {
    fn fulfil(&self, rule: &Rule) -> Option<Choice> {
        match rule {
            Rule::Link(link) => Some(Choice {
                hops: self.hops_of(link)?,
                links: vec![link.clone()],
            }),
            Rule::All(rules) => self.all(rules),
            Rule::Any(rules) => {
                let choices = rules.iter().filter_map(|rule| self.fulfil(rule));
                choices.min_by_key(|choice| (choice.hops, Reverse(choice.value_count())))
            }
        }
    }

    fn all(&self, rules: &[Rule]) -> Option<Choice> {
        let mut together = Choice::default();
        for rule in rules {
            let choice = self.fulfil(rule)?;
            together.hops = together.hops.saturating_add(choice.hops);
            for link in choice.links {
                if !together.links.contains(&link) {
                    together.links.push(link);
                }
            }
        }
        Some(together)
    }

    /// Returns how many tables lie on the paths by a link, or `None` if it cannot be taken now.
    fn hops_of(&self, link: &Link) -> Option<usize> {
        match &link.target {
            Target::Key(positions) if positions.len() == self.key_width => Some(0),
            Target::Key(_) => (self.standard == Standard::PartOfKey).then_some(0),
            Target::OwnRows(_) => Some(1),
            Target::Table(..)
                if self.standard == Standard::Narrowest && self.has_narrower(link) =>
            {
                None
            }
            Target::Table(other, _) => Some(self.hops.get(other)?.saturating_add(1)),
        }
    }

    fn has_narrower(&self, link: &Link) -> bool {
        self.rivals.iter().any(|rival| {
            let is_through_a_table = matches!(rival.target, Target::Table(..));
            let has_all_values = link.own.iter().all(|value| rival.own.contains(value));
            is_through_a_table && has_all_values && rival.own.len() > link.own.len()
        })
    }
}
