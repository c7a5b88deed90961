//! The most work that an evaluation can take, worked out from the sizes of its inputs before it starts.
//!
//! A step is one operation, or the copying of one item. CEL's interpreter can't be interrupted, and a short text can
//! build a huge value, so there is no stopping an evaluation that turns out too long.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{Size, functions};

/// `matches` compiles its pattern each time.
const MATCH_STEPS: u64 = 1000;
/// `string` writes a float without an exponent.
const LONGEST_NUMBER_TEXT: u64 = 330;
/// `\u0000`, for one byte.
const LONGEST_ESCAPE: u64 = 6;

pub(crate) struct Estimate {
    pub steps: u64,
    pub result: Size,
}

pub(super) fn estimate<'a>(tree: &'a IdedExpr, variables: Vec<(&'a str, Size)>) -> Estimate {
    let mut estimator = Estimator { variables, steps: 0 };
    let result = estimator.visit(tree);
    Estimate { steps: estimator.steps, result }
}

struct Estimator<'a> {
    /// The innermost come last.
    variables: Vec<(&'a str, Size)>,
    steps: u64,
}

impl<'a> Estimator<'a> {
    fn visit(&mut self, node: &'a IdedExpr) -> Size {
        let size = match &node.expr {
            Expr::Ident(name) => {
                let variable = self.variables.iter().rfind(|(known, _)| known == name);
                variable.map(|(_, size)| size.clone()).unwrap_or_default()
            }
            Expr::Literal(LiteralValue::String(text)) => Size::of_text(text.inner()),
            Expr::Literal(LiteralValue::Bytes(bytes)) => Size::text(bytes.inner().len() as u64 * LONGEST_ESCAPE),
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Size::default(),
            Expr::Select(select) => self.visit(&select.operand).below(1),
            Expr::List(list) => Size::list(list.elements.iter().map(|element| self.visit(element))),
            Expr::Map(map) => Size::map(map.entries.iter().filter_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => Some((self.visit(&entry.key), self.visit(&entry.value))),
                EntryExpr::StructField(_) => None,
            })),
            Expr::Call(call) => self.visit_call(call),
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension),
        };
        self.spend(size.weight().saturating_add(1));
        size
    }

    fn visit_call(&mut self, call: &'a CallExpr) -> Size {
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let operands: Vec<_> = operands.map(|operand| self.visit(operand)).collect();
        match (call.func_name.as_str(), operands.as_slice()) {
            ("+", [a, b]) => a.clone().joined(b),
            (operators::CONDITIONAL, [_, a, b]) => a.clone().or(b),
            (operators::INDEX, [container, _]) => container.below(1),
            ("string", [value]) => Size::text(value.bytes().max(LONGEST_NUMBER_TEXT)),
            (functions::MATCHES, [text, _]) => {
                self.spend(MATCH_STEPS.saturating_mul(text.weight().saturating_add(1)));
                Size::default()
            }
            // All others give a number or a boolean.
            _ => Size::default(),
        }
    }

    /// Every turn is taken to cost as much as the last, when the result so far is at its largest.
    fn visit_loop(&mut self, comprehension: &'a ComprehensionExpr) -> Size {
        let range = self.visit(&comprehension.iter_range);
        let start = self.visit(&comprehension.accu_init);
        let (outer, before) = (self.variables.len(), self.steps);
        self.variables.extend([(&*comprehension.iter_var, range.below(1)), (&*comprehension.accu_var, start)]);
        self.variables[outer + 1].1 = self.visit(&comprehension.loop_step).repeated(range.items());

        self.steps = 0;
        self.visit(&comprehension.loop_cond);
        self.visit(&comprehension.loop_step);
        self.steps = self.steps.saturating_mul(range.items()).saturating_add(before);
        let result = self.visit(&comprehension.result);
        self.variables.truncate(outer);
        result
    }

    fn spend(&mut self, steps: u64) {
        self.steps = self.steps.saturating_add(steps);
    }
}
