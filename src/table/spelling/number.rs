//! Numbers as people write them: `-1.5e3`, `1.234,5`, `$1,200` or `12%`.

use std::fmt;

/// Every whole number up to this is an f64.
pub(crate) const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;
/// The longest number that is read if it has a decimal comma or separated thousands.
const MAX_SEPARATED_BYTES: usize = 64;
/// A `+` before so many digits makes a telephone number.
const TELEPHONE_DIGITS: usize = 8;
const POWERS_OF_TEN: [f64; f64::DIGITS as usize] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
const UNITS: [char; 6] = ['%', '$', '€', '£', '¥', '₹'];
/// These separate thousands under either decimal mark.
const THOUSANDS_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What stands before a number's fraction. The other of the two may separate its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// A number without a unit. It is never NaN, and is infinite only if it is spelled so.
#[inline]
pub(crate) fn parse(text: &str, mark: DecimalMark) -> Option<f64> {
    short(text.as_bytes(), mark).or_else(|| long(text, mark))
}

/// The commonest cells: digits, with at most a minus and the mark. Up to 15 digits and their power of ten are exact in
/// an f64, so one division rounds correctly.
#[inline(always)]
pub(crate) fn short(text: &[u8], mark: DecimalMark) -> Option<f64> {
    let (sign, unsigned) = if let [b'-', rest @ ..] = text { (-1.0, rest) } else { (1.0, text) };
    if unsigned.len() > f64::DIGITS as usize || !unsigned.last()?.is_ascii_digit() {
        return None;
    }
    let mark = if mark == DecimalMark::Point { b'.' } else { b',' };
    let (mut digits, mut decimals) = (0_i64, 0);
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = 10 * digits + i64::from(byte - b'0'),
            _ if byte == mark && decimals == 0 => decimals = unsigned.len() - 1 - index,
            _ => return None,
        }
    }
    Some(sign * if decimals == 0 { digits as f64 } else { digits as f64 / POWERS_OF_TEN[decimals] })
}

fn long(text: &str, mark: DecimalMark) -> Option<f64> {
    let plain = if mark == DecimalMark::Point { plain(text) } else { None };
    plain.or_else(|| separated(text, mark))
}

#[inline]
fn plain(text: &str) -> Option<f64> {
    let is_spelled_infinite = |number: &f64| number.is_infinite() && text.ends_with(char::is_alphabetic);
    text.parse().ok().filter(|number: &f64| number.is_finite() || is_spelled_infinite(number))
}

/// Rewrites the number in the form that [`plain`] reads.
fn separated(text: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, thousands) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let is_thousands_mark = |character| character == thousands || THOUSANDS_MARKS.contains(&character);
    let unsigned = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, ""));
    let has_groups = whole.contains(is_thousands_mark);
    if fraction.contains(is_thousands_mark) || (has_groups && !are_thousands(whole.split(is_thousands_mark)))
    {
        return None;
    }

    let (mut rewritten, mut len) = ([0; MAX_SEPARATED_BYTES], 0);
    for character in text.chars().filter(|&character| !is_thousands_mark(character)) {
        *rewritten.get_mut(len)? = match character {
            '−' => b'-',
            _ if character == decimal => b'.',
            _ => u8::try_from(character).ok()?,
        };
        len += 1;
    }
    plain(str::from_utf8(&rewritten[..len]).ok()?)
}

/// Whether these are groups of digits as in 12,345,678.
fn are_thousands<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let is_first = |group: &str| group.len() <= 3 && is_digits(group) && !group.starts_with('0');
    groups.next().is_some_and(is_first) && groups.all(|group| group.len() == 3 && is_digits(group))
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The year that four digits may stand for.
pub(crate) fn year(text: &str) -> Option<u32> {
    (text.len() == 4).then(|| text.parse().ok())?.filter(|year| (1900..=2100).contains(year))
}

/// Whether it starts with what a number does not keep: a zero, as a postcode may, or the plus of a telephone number.
#[inline]
pub(crate) fn is_padded(text: &str) -> bool {
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] => is_digits(text),
        [b'+', digits @ ..] => digits.len() >= TELEPHONE_DIGITS && is_digits(&text[1..]),
        _ => false,
    }
}

/// Whether it is a whole number that an f64 may round.
#[inline]
pub(crate) fn is_long(text: &str) -> bool {
    if text.len() <= f64::DIGITS as usize {
        return false;
    }
    let digits = text.strip_prefix('-').unwrap_or(text);
    is_digits(digits) && !digits.parse().is_ok_and(|whole: u64| whole <= MAX_EXACT_INTEGER)
}

/// The percent or currency sign that the text holds.
pub(crate) fn unit_of(text: &str) -> Option<char> {
    text.chars().find(|character| UNITS.contains(character))
}

/// A number that may have this unit before or after it. A percentage is not divided by 100.
#[inline]
pub(crate) fn parse_with_unit(text: &str, mark: DecimalMark, unit: Option<char>) -> Option<f64> {
    unit.map_or_else(|| parse(text, mark), |unit| beside_unit(text, mark, unit))
}

fn beside_unit(text: &str, mark: DecimalMark, unit: char) -> Option<f64> {
    match text.split_once(unit) {
        None => parse(text, mark),
        Some((number, "") | ("", number)) => parse(number.trim(), mark),
        Some(("-", number)) => {
            parse(number.trim(), mark).filter(|number| *number >= 0.0).map(|number| -number)
        }
        Some(_) => None,
    }
}

/// Writes the shortest text that reads back as the same number.
pub(crate) fn write(f: &mut fmt::Formatter, number: f64, unit: Option<char>) -> fmt::Result {
    let size = number.abs();
    let sign = if number.is_sign_negative() { "-" } else { "" };
    f.write_str(sign)?;
    if let Some(currency) = unit.filter(|&unit| unit != '%') {
        write!(f, "{currency}")?;
    }
    if size == 0.0 || (1e-7..=MAX_EXACT_INTEGER as f64).contains(&size) {
        write!(f, "{size}")?;
    } else {
        write!(f, "{size:e}")?;
    }
    f.write_str(if unit == Some('%') { "%" } else { "" })
}
