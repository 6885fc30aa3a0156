//! The grammar of label expressions: `!` binds tightest, then `&&`, then `||`.

use super::expression::Term;
use crate::invalid::at_most;
use crate::{Invalid, limits};

pub(super) const ALL: &str = "ALL";
pub(super) const NO_LABEL: &str = "NO_LABEL";
const YARN_NO_LABEL: &str = "<DEFAULT_PARTITION>";

pub(super) fn is_label_character(character: char) -> bool {
    character.is_alphanumeric() || "_-./:=".contains(character)
}

pub(super) fn parse(text: &str) -> Result<Term, Invalid> {
    at_most(text.len(), limits::EXPRESSION_BYTES, "bytes in a label expression")?;
    let mut parser = Parser { text, rest: text.trim_start() };
    if parser.rest.is_empty() {
        return Ok(Term::NoLabel);
    }
    let term = parser.alternatives(0)?;
    if parser.rest.is_empty() { Ok(term) } else { Err(parser.expected("`&&` or `||`")) }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn alternatives(&mut self, depth: usize) -> Result<Term, Invalid> {
        self.joined("||", Term::Or, |parser| {
            parser.joined("&&", Term::And, |parser| parser.operand(depth))
        })
    }

    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Term>) -> Term,
        part: impl Fn(&mut Self) -> Result<Term, Invalid>,
    ) -> Result<Term, Invalid> {
        let first = part(self)?;
        if !self.rest.starts_with(operator) {
            return Ok(first);
        }
        let mut terms = vec![first];
        while self.take(operator) {
            terms.push(part(self)?);
        }
        Ok(join(terms))
    }

    fn operand(&mut self, depth: usize) -> Result<Term, Invalid> {
        at_most(depth, limits::EXPRESSION_DEPTH, "levels of nesting in a label expression")?;
        if self.take("!") {
            return Ok(Term::Not(Box::new(self.operand(depth + 1)?)));
        }
        if self.take("(") {
            let term = self.alternatives(depth + 1)?;
            return if self.take(")") { Ok(term) } else { Err(self.expected("`&&`, `||` or `)`")) };
        }
        if self.take("*") {
            return Ok(Term::All);
        }
        if self.take(YARN_NO_LABEL) {
            return Ok(Term::NoLabel);
        }
        let length = self.rest.find(|c| !is_label_character(c)).unwrap_or(self.rest.len());
        let word = &self.rest[..length];
        let term = match word {
            "" => return Err(self.expected("a label")),
            ALL => Term::All,
            NO_LABEL => Term::NoLabel,
            label => Term::Label(label.into()),
        };
        self.take(word);
        Ok(term)
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expected(&self, what: &str) -> Invalid {
        let column = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        let found = match self.rest.split_whitespace().next() {
            Some(word) => format!("`{}`", word.chars().take(20).collect::<String>().escape_debug()),
            None => "the end".into(),
        };
        Invalid::new(format!(
            "expected {what} at character {column} of the label expression, but found {found}"
        ))
    }
}
