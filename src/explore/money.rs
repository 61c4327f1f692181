//! Converts amounts into the site's currency, and writes them. All amounts are in billionths.

use std::collections::BTreeMap;
use std::fmt;

use rust_decimal::Decimal;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::catalog::sites::Settings;
use crate::detail::{Table, TextColumn};
use crate::record::{Dimension, Record};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(pub i128);

/// For each currency that has no rate, the sum of its amounts.
#[derive(Clone, Default, Serialize)]
pub struct Unconverted(BTreeMap<String, Amount>);

/// Converts the amounts of one table, which must have its column of currencies.
pub struct Converter<'a> {
    currencies: &'a TextColumn,
    /// By the currency's code.
    rates: Vec<Option<Decimal>>,
}

impl<'a> Converter<'a> {
    pub fn of(table: &'a Table, settings: &Settings) -> Self {
        let currencies = table.texts(Dimension::Currency);
        // An amount that was stored without a currency is in the site's.
        let rate = |code: &str| {
            if code.is_empty() || code == settings.currency {
                Some(Decimal::ONE)
            } else {
                settings.rates.get(code).copied()
            }
        };
        Self { currencies, rates: currencies.dictionary.values().map(rate).collect() }
    }

    /// A row's amount in the site's currency, rounded half away from zero. Without a rate, the row's currency.
    pub fn convert(&self, row: usize, amount: i128) -> Result<i128, &'a str> {
        let rate = self.rates[self.currencies.code(row) as usize].ok_or_else(|| self.currencies.text(row))?;
        if rate.scale() == 0 {
            return Ok(amount * rate.mantissa());
        }
        // In two parts, because the whole product may not fit. Dividing is slow, and most prices leave no rest.
        let divisor = 10i128.pow(rate.scale());
        let whole = amount / divisor;
        let rest = (amount - whole * divisor) * rate.mantissa();
        Ok(whole * rate.mantissa() + if rest == 0 { 0 } else { (rest + rest.signum() * divisor / 2) / divisor })
    }
}

impl Unconverted {
    pub fn add(&mut self, currency: &str, amount: i128) {
        match self.0.get_mut(currency) {
            Some(sum) => sum.0 += amount,
            None => drop(self.0.insert(currency.to_owned(), Amount(amount))),
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(currency, sum)| self.add(currency, sum.0));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The form for CSV, as in `JPY 1200, KRW 5000`.
impl fmt::Display for Unconverted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sums: Vec<String> = self.0.iter().map(|(currency, sum)| format!("{currency} {sum}")).collect();
        out.write_str(&sums.join(", "))
    }
}

/// Written by hand, because a sum can have more digits than a `Decimal`.
impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        let (one, places) = (10u128.pow(Record::AMOUNT_PLACES), Record::AMOUNT_PLACES as usize);
        let fraction = format!(".{:0places$}", size % one);
        write!(out, "{sign}{}{}", size / one, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// A float would lose the last digits of a large sum.
impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(self.to_string()).map_err(S::Error::custom)?.serialize(serializer)
    }
}
