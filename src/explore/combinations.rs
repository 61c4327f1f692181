//! Packs several codes of each item into one number, so that text is handled once for each distinct combination.

use foldhash::HashMap;

use crate::simd::positions;

/// With more possible combinations than this for each item, the combinations that occur are renumbered densely.
const MAX_COMBINATIONS_PER_ITEM: usize = 8;

pub struct Combinations {
    /// The combination of each item.
    pub of_items: Vec<usize>,
    /// All combinations are below this.
    pub count: usize,
}

impl Combinations {
    /// `codes` has each item's next code, which is below `code_count`.
    #[inline]
    pub fn add_codes(&mut self, code_count: usize, codes: impl Iterator<Item = u32>) {
        for (combination, code) in self.of_items.iter_mut().zip(codes) {
            *combination = *combination * code_count + code as usize;
        }
        self.count *= code_count;
        if self.count > MAX_COMBINATIONS_PER_ITEM * self.of_items.len() {
            let mut numbers: HashMap<usize, usize> = HashMap::default();
            for combination in &mut self.of_items {
                let next = numbers.len();
                *combination = *numbers.entry(*combination).or_insert(next);
            }
            self.count = numbers.len();
        }
    }

    /// Each combination that occurs, with the position of an item that has it.
    pub fn examples(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (mut is_used, mut examples) = (vec![false; self.count], vec![0u32; self.count]);
        for (position, combination) in (0..).zip(&self.of_items) {
            is_used[*combination] = true;
            examples[*combination] = position;
        }
        positions(&is_used)
            .into_iter()
            .map(move |combination| (combination as usize, examples[combination as usize] as usize))
    }
}
