//! The order in which a space too large for its time budget is tried.
//!
//! Each problem takes its turn. After a few random configurations, a turn tries a neighbour of the
//! fastest so far: one that differs in a single parameter. Every fourth is random again, so that
//! the search does not stop at a local minimum.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::base::{random, stats};
use crate::report::{Case, CaseKey, Value};

const RANDOM_AT_FIRST: usize = 6;
const RANDOM_EVERY: usize = 4;
/// How many of a problem's fastest have their neighbours tried, and get further rounds.
const LEADERS: usize = 6;

pub(super) struct Search {
    /// The parameters that set problems apart.
    sizes: Vec<String>,
    random: Xoshiro256PlusPlus,
}

impl Search {
    pub(crate) fn new(sizes: Vec<String>, seed: u64) -> Self {
        Self { sizes, random: random::generator(seed, 0) }
    }

    fn rivals<'c>(&self, key: &CaseKey, done: &'c [Case]) -> impl Iterator<Item = &'c Case> {
        let is_rival = move |case: &&Case| {
            key.variant == case.key.variant
                && self.sizes.iter().all(|size| key.params.get(size) == case.key.params.get(size))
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

    pub(crate) fn is_leader(&self, key: &CaseKey, done: &[Case]) -> bool {
        self.ranking(key, done).iter().take(LEADERS).any(|(_, leader)| *leader == key)
    }

    /// The index in `waiting`, which is not empty, of the configuration to try next.
    pub(crate) fn choose(&mut self, waiting: &[&CaseKey], done: &[Case]) -> usize {
        const DRAWS: usize = 16;
        let draws = [(); DRAWS].map(|()| self.random.random_range(..waiting.len()));
        let turns = |index: usize| self.rivals(waiting[index], done).count();
        let drawn = draws.into_iter().min_by_key(|&index| turns(index)).unwrap_or_default();
        if turns(drawn) < RANDOM_AT_FIRST || turns(drawn) % RANDOM_EVERY == 0 {
            return drawn;
        }
        let ranking = self.ranking(waiting[drawn], done);
        // A value that has never been tried may be the best of all.
        let expected_seconds = |(name, value): (&String, &Value)| {
            let alike = ranking.iter().filter(|(_, key)| key.params.get(name) == Some(value));
            stats::median(alike.map(|(seconds, _)| *seconds)).unwrap_or(ranking[0].0)
        };
        let best_neighbour = |(_, leader): &(f64, &CaseKey)| {
            let neighbours = waiting.iter().enumerate().filter_map(|(index, key)| {
                let pairs = key.params.iter().zip(leader.params.values());
                let pairs = Some(pairs).filter(|_| {
                    key.variant == leader.variant && key.params.keys().eq(leader.params.keys())
                })?;
                let mut changes = pairs.filter(|((_, new), old)| new != old).map(|(new, _)| new);
                let change = changes.next().filter(|(name, _)| !self.sizes.contains(name))?;
                changes.next().is_none().then(|| (index, expected_seconds(change)))
            });
            neighbours.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
        };
        ranking.iter().take(LEADERS).find_map(best_neighbour).unwrap_or(drawn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Round;

    #[test]
    fn the_search_finds_the_best_of_4096_in_a_fortieth_of_them() {
        let key = |index: usize| {
            let digits = ["a", "b", "c", "d"].into_iter().zip(0..);
            digits.fold(CaseKey::new("work", "only"), |key, (name, place)| {
                key.with(name, index >> (3 * place) & 7)
            })
        };
        let seconds = |key: &CaseKey| {
            let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| key.number(name).unwrap());
            (1.0 + (a - 5.0).abs()) * (1.0 + (b + c - 8.0).abs() / 8.0 + (c - 2.0).abs())
                + (d - 6.0).abs()
        };
        let keys: Vec<_> = (0..4096).map(key).collect();
        for seed in 0..8 {
            let (mut search, mut waiting) = (Search::new(Vec::new(), seed), Vec::from_iter(&keys));
            let mut done = Vec::new();
            for _ in 0..100 {
                let mut case = Case::new(waiting.remove(search.choose(&waiting, &done)).clone());
                case.push_round(Round { samples: vec![seconds(&case.key)], ..Round::default() });
                done.push(case);
            }
            assert_eq!(
                done.iter().filter_map(Case::seconds).reduce(f64::min),
                Some(1.0),
                "seed {seed}"
            );
        }
    }
}
