//! By how much a condition fails or holds. A searcher learns more from that than from true and false.

use cel::{
    Context, IdedExpr,
    common::ast::{Expr, operators},
};

use super::values::as_float;

/// Above 0 where the condition is false. Known for comparisons of numbers, and for `&&` and `||` of such.
pub(super) fn margin(node: &IdedExpr, context: &Context) -> Option<f64> {
    let Expr::Call(call) = &node.expr else { return None };
    let [left, right] = call.args.as_slice() else { return None };
    let number = |side| as_float(&context.resolve(side).ok()?);
    let margin = match call.func_name.as_str() {
        "<" | "<=" => number(left)? - number(right)?,
        ">" | ">=" => number(right)? - number(left)?,
        operators::LOGICAL_AND => margin(left, context)?.max(margin(right, context)?),
        operators::LOGICAL_OR => margin(left, context)?.min(margin(right, context)?),
        _ => return None,
    };
    margin.is_finite().then_some(margin)
}

/// Whether one comparison's result is compared in turn, anywhere.
pub(super) fn is_chain(node: &IdedExpr) -> bool {
    let compares =
        |node: &IdedExpr| matches!(&node.expr, Expr::Call(call) if matches!(&*call.func_name, "<" | "<=" | ">" | ">="));
    let Expr::Call(call) = &node.expr else { return false };
    (compares(node) && call.args.iter().any(compares)) || call.args.iter().any(is_chain)
}
