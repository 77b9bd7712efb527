//! The order in which a space too large for its time budget is tried.
//!
//! Each problem takes its turn. After a few random configurations, a turn tries a neighbour of the
//! fastest so far: one that differs in a single parameter. Every fourth is random again, so that
//! one valley does not hold the search.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::base::stats;
use crate::report::{Case, CaseKey, Value};
use crate::workloads::generate;

const RANDOM_AT_FIRST: usize = 6;
const RANDOM_EVERY: usize = 4;
/// How many of a problem's fastest have their neighbours tried, and get further rounds.
const LEADERS: usize = 6;

pub struct Search {
    /// The parameters that set problems apart.
    sizes: Vec<String>,
    random: Xoshiro256PlusPlus,
}

impl Search {
    pub fn new(sizes: Vec<String>, seed: u64) -> Self {
        Self { sizes, random: generate::generator(seed, 0) }
    }

    fn rivals<'c>(&self, key: &CaseKey, done: &'c [Case]) -> impl Iterator<Item = &'c Case> {
        let is_rival = move |case: &&Case| {
            self.sizes.iter().all(|size| key.params.get(size) == case.key.params.get(size))
        };
        done.iter().filter(is_rival)
    }

    /// The timed rivals of `key`, fastest first.
    fn ranking<'c>(&self, key: &CaseKey, done: &'c [Case]) -> Vec<(f64, &'c CaseKey)> {
        let timed = self.rivals(key, done).filter_map(|case| Some((case.seconds()?, &case.key)));
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        timed
    }

    pub fn is_leader(&self, key: &CaseKey, done: &[Case]) -> bool {
        self.ranking(key, done).iter().take(LEADERS).any(|(_, leader)| *leader == key)
    }

    /// The index in `waiting`, which is not empty, of the configuration to try next.
    pub fn choose(&mut self, waiting: &[&CaseKey], done: &[Case]) -> usize {
        const DRAWS: usize = 16;
        let draws = [(); DRAWS].map(|()| self.random.random_range(..waiting.len()));
        let turns = |index: usize| self.rivals(waiting[index], done).count();
        let drawn = draws.into_iter().min_by_key(|&index| turns(index)).unwrap_or_default();
        if turns(drawn) < RANDOM_AT_FIRST || turns(drawn) % RANDOM_EVERY == 0 {
            return drawn;
        }
        let ranking = self.ranking(waiting[drawn], done);
        // A value that has never been tried may be the best of all.
        let promise = |(name, value): (&String, &Value)| {
            let alike = ranking.iter().filter(|(_, key)| key.params.get(name) == Some(value));
            stats::median(alike.map(|(seconds, _)| *seconds)).unwrap_or(ranking[0].0)
        };
        let best_neighbour = |(_, leader): &(f64, &CaseKey)| {
            let neighbours = waiting.iter().enumerate().filter_map(|(index, key)| {
                let pairs = key.params.iter().zip(leader.params.values());
                let mut changes = pairs.filter(|((_, new), old)| new != old).map(|(new, _)| new);
                let change = changes.next().filter(|(name, _)| !self.sizes.contains(name))?;
                changes.next().is_none().then(|| (index, promise(change)))
            });
            neighbours.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
        };
        ranking.iter().take(LEADERS).find_map(best_neighbour).unwrap_or(drawn)
    }
}
