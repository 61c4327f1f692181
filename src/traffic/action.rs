//! What an event has beyond a page view: a name, a value and properties.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::engine::{Property, Record};
use crate::error::{Error, Result};
use crate::http::{Field, Fields};
use crate::{spelling, text};

const NAME_CHARACTERS: usize = 120;
pub const MOST_PROPERTIES: usize = 30;
const PROPERTY_NAME_BYTES: usize = 300;
const PROPERTY_BYTES: usize = 2000;
const LARGEST_VALUE: i64 = 100_000_000_000_000;

pub struct Action {
    pub name: String,
    /// In ten-thousandths.
    pub amount: Option<i64>,
}

impl Action {
    pub fn read(fields: &Fields) -> Result<Self> {
        let named = Self::named(&fields.text("name")?.unwrap_or_default())?;
        let amount = fields.text("value")?.map(|value| amount(value.trim())).transpose()?;
        Ok(Self { amount, ..named })
    }

    pub fn named(name: &str) -> Result<Self> {
        let name = spelling::label(name);
        match name.chars().count() {
            0 => return Err(Error::field("name", "is missing: an event needs one, such as Signup")),
            _ if name == spelling::NONE => {
                return Err(Error::field("name", "cannot be `(none)`, which stands for no event"));
            }
            1..=NAME_CHARACTERS => text::exact("name", &name, usize::MAX)?,
            length => {
                return Err(Error::field(
                    "name",
                    format!("is {length} characters long; the limit is {NAME_CHARACTERS}"),
                ));
            }
        };
        Ok(Self { name: name.into_owned(), amount: None })
    }
}

fn amount(value: &str) -> Result<i64> {
    let refusal = || Error::field("value", format!("must be a number such as 19.99, within {LARGEST_VALUE} of zero"));
    let number = match value.parse::<f64>() {
        // Such as 5.5e-17, the rest of a subtraction, which has more places than a decimal can hold.
        Ok(number) if number.abs() < 1e-9 => Decimal::ZERO,
        Ok(_) if value.contains(['e', 'E']) => Decimal::from_scientific(value).map_err(|_| refusal())?,
        Ok(_) => value.parse().map_err(|_| refusal())?,
        Err(_) => return Err(refusal()),
    };
    if number.abs() > Decimal::from(LARGEST_VALUE) {
        return Err(refusal());
    }
    let mut rounded = number.round_dp_with_strategy(Record::AMOUNT_PLACES, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(Record::AMOUNT_PLACES);
    Ok(rounded.mantissa() as i64)
}

/// A null or blank value is no property. Of two with one name the first holds, as of any field.
pub fn read_properties(fields: &Fields) -> Result<Vec<Property<'static>>> {
    let mut properties: Vec<Property> = Vec::new();
    let has_object = !matches!(fields.text("props"), Ok(None));
    let object = if has_object { fields.object("props")?.unwrap_or_default() } else { Fields::default() };
    let flattened = fields.each().filter_map(|(name, field)| Some((flattened_name(name)?, field)));
    for (position, (name, field)) in object.each().chain(flattened).enumerate() {
        if position == MOST_PROPERTIES {
            return Err(Error::field("props", format!("has more than {MOST_PROPERTIES} names")));
        }
        let name = spelling::label(name);
        if name.is_empty() || name.len() > PROPERTY_NAME_BYTES {
            return Err(Error::field("props", format!("has a name that is not 1 to {PROPERTY_NAME_BYTES} bytes long")));
        }
        let place = format!("props.{name}");
        let value = match field {
            Field::Json(truth @ ("true" | "false")) => (*truth).into(),
            Field::Json(json) if json.starts_with(['{', '[']) => {
                return Err(Error::field(&place, "must be text, a number or a boolean"));
            }
            _ => field.text(&place)?.unwrap_or_default(),
        };
        let value = spelling::label(text::exact(&place, &value, PROPERTY_BYTES)?);
        if !value.is_empty() && properties.iter().all(|known| known.name != name) {
            properties.push(Property { name: name.into_owned().into(), text: value.into_owned().into() });
        }
    }
    Ok(properties)
}

/// Libraries write an object into a form as `props[plan]` or `props.plan`.
fn flattened_name(field: &str) -> Option<&str> {
    let rest = field.strip_prefix("props")?;
    rest.strip_prefix('.').or_else(|| rest.strip_prefix('[')?.strip_suffix(']'))
}
