//! Some values for each person, which one scan has found out and a later one looks up.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

use super::pass::{Overflow, Pass};
use super::person_log::{LogEntry, PersonLog, by_bucket, by_person};
use crate::detail::{DetailSnapshot, PseudonymMap};
use crate::error::Result;
use crate::simd::mapped;

/// Its parts are in rising order of people.
pub struct PersonMap<T>(Vec<PseudonymMap<T>>);

impl<T: Pod + Ord + Send + Sync> PersonMap<T> {
    /// `keep` gets each person with their distinct values in rising order, and may change them or drop some.
    pub async fn of(
        detail: &mut DetailSnapshot,
        logs: Vec<PersonLog<T>>,
        pass: &Pass,
        keep: impl Fn(u64, &mut Vec<T>) + Send + Sync + 'static,
    ) -> Result<Result<Self, Overflow>> {
        let pass = pass.clone();
        detail.run_blocking(move || Self::of_logs(logs, &pass, keep)).await
    }

    fn of_logs(
        logs: Vec<PersonLog<T>>,
        pass: &Pass,
        keep: impl Fn(u64, &mut Vec<T>) + Sync,
    ) -> Result<Result<Self, Overflow>> {
        let (count, done): (usize, _) = (logs.iter().map(PersonLog::count).sum(), AtomicUsize::new(0));
        let entry_bytes = size_of::<LogEntry<T>>();
        let add = |(people, values, of_person): &mut (Vec<u64>, Vec<T>, Vec<T>), entries: &[LogEntry<T>]| {
            if pass.spend(0).is_break() {
                return;
            }
            // Room that is never written takes no memory, while growing would hold the old and the new list at once.
            if people.capacity() == 0 {
                people.reserve_exact(count.min(pass.budget / entry_bytes));
                values.reserve_exact(people.capacity());
            }
            let before = people.len();
            by_person(entries, std::convert::identity, |person, entries| {
                of_person.extend(entries.iter().map(|entry| entry.value));
                of_person.dedup();
                keep(person, of_person);
                values.append(of_person);
                people.resize(values.len(), person);
            });
            done.fetch_add(entries.len(), Ordering::Relaxed);
            _ = pass.spend((people.len() - before) * entry_bytes);
        };
        let parts = by_bucket(logs, pass.threads, add)?.into_iter().filter(|(people, ..)| !people.is_empty());
        if pass.spend(0).is_break() {
            return Ok(Err(pass.overflow_after((done.into_inner() + 1) as f64 / (count + 1) as f64)));
        }
        Ok(Ok(Self(parts.map(|(people, values, _)| PseudonymMap::of_sorted(people, values)).collect())))
    }
}

impl PersonMap<()> {
    /// `people` must be in rising order.
    pub fn of_sorted(people: Vec<u64>) -> Self {
        let nothing = vec![(); people.len()];
        Self(Vec::from_iter((!people.is_empty()).then(|| PseudonymMap::of_sorted(people, nothing))))
    }
}

impl<T> PersonMap<T> {
    #[inline]
    pub fn get(&self, person: u64) -> &[T] {
        self.part_of(person).map_or(&[], |part| part.get(person))
    }

    /// Makes the lookups of a few dozen people faster. See [`PseudonymMap::prefetch`].
    pub fn prefetch(&self, people: impl Iterator<Item = u64>)
    where
        T: Copy,
    {
        people.for_each(|person| self.part_of(person).into_iter().for_each(|part| part.prefetch(person)));
    }

    #[inline]
    fn part_of(&self, person: u64) -> Option<&PseudonymMap<T>> {
        self.0.get(self.0.iter().skip(1).filter(|part| part.keys()[0] <= person).count())
    }

    /// For each item, whether its person may be here. That is quicker than lookups where most people are not.
    #[inline]
    pub fn may_have<I: Copy>(&self, items: &[I], person_of: impl Fn(I) -> u64) -> Vec<bool> {
        mapped(items, |item| self.part_of(person_of(item)).is_some_and(|part| part.may_have(person_of(item))))
    }

    pub fn has(&self, person: u64) -> bool {
        !self.get(person).is_empty()
    }

    /// Each person with their values, in rising order of people.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &[T])> {
        self.0.iter().flat_map(PseudonymMap::iter)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(PseudonymMap::bytes).sum()
    }
}

impl<T> Default for PersonMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
