//! Turns a parsed expression into the one that is evaluated, and refuses what could never be.
//!
//! Each name becomes a variable of its own, so that dotted names resolve and only what is read has to be bound. Each
//! numeric operator becomes a call, because CEL's own can't be overloaded for mixed numbers.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{MAX_DEPTH, functions, too_deep};

/// Each further loop could multiply the work, or double the size of a value.
const MAX_LOOPS: usize = 2;

pub(super) struct Reference {
    pub path: String,
    /// Stands for its value in the tree.
    pub variable: String,
    /// Stands for `has(path)`.
    pub presence_variable: String,
    /// `has(path)` occurs.
    pub is_tested: bool,
}

pub(super) fn prepare(tree: &mut IdedExpr) -> Result<Vec<Reference>, String> {
    let mut rewriter = Rewriter::default();
    rewriter.visit(tree)?;
    Ok(rewriter.references)
}

#[derive(Default)]
struct Rewriter {
    references: Vec<Reference>,
    /// The variables of the loops around the current node.
    locals: Vec<String>,
    loops: usize,
    depth: u16,
}

impl Rewriter {
    /// The parser limits brackets and chains of operators apart, but evaluation goes as deep as both together.
    fn visit(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        self.rewrite(node)?;
        self.depth -= 1;
        Ok(())
    }

    fn rewrite(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        if let Some(path) = self.path(&node.expr) {
            node.expr = Expr::Ident(self.reference(path).variable.clone());
            return Ok(());
        }
        match &mut node.expr {
            Expr::Ident(_) | Expr::Literal(_) => Ok(()),
            Expr::Select(select) => {
                let Some(parent) = self.path(&select.operand.expr) else { return self.visit(&mut select.operand) };
                // Any other selection from a path is itself a path, so this is `has`.
                let path = format!("{parent}.{}", select.field);
                let reference = self.reference(path);
                reference.is_tested = true;
                node.expr = Expr::Ident(reference.presence_variable.clone());
                Ok(())
            }
            Expr::Call(call) => self.visit_call(call),
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.visit(element)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => self.visit(&mut entry.key).and_then(|()| self.visit(&mut entry.value)),
                EntryExpr::StructField(_) => Err("a map can't have fields".to_owned()),
            }),
            Expr::Struct(message) => Err(format!("there is no type named {}", message.type_name)),
            Expr::Unspecified => Err("the expression is incomplete".to_owned()),
        }
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        functions::resolve(call)?;
        call.target.as_deref_mut().into_iter().chain(&mut call.args).try_for_each(|operand| self.visit(operand))
    }

    fn visit_loop(&mut self, comprehension: &mut ComprehensionExpr) -> Result<(), String> {
        self.loops += 1;
        if self.loops > MAX_LOOPS {
            return Err(format!("all, exists, exists_one, filter and map can be used {MAX_LOOPS} times at most"));
        }
        let ComprehensionExpr { iter_range, iter_var, iter_var2, accu_var, accu_init, loop_cond, loop_step, result } =
            comprehension;
        self.visit(iter_range)?;
        self.visit(accu_init)?;
        let outer = self.locals.len();
        self.locals.extend([iter_var.clone(), accu_var.clone()].into_iter().chain(iter_var2.clone()));
        [loop_cond, loop_step, result].into_iter().try_for_each(|part| self.visit(part))?;
        self.locals.truncate(outer);
        Ok(())
    }

    /// The dotted name that this node spells, if it is one: `a`, `a.b` or `a["b"]`.
    fn path(&self, node: &Expr) -> Option<String> {
        let (parent, field) = match node {
            Expr::Ident(name) => return (!self.locals.contains(name)).then(|| name.clone()),
            Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => match call.args.as_slice() {
                [parent, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => (parent, key.inner()),
                _ => return None,
            },
            _ => return None,
        };
        Some(format!("{}.{field}", self.path(&parent.expr)?))
    }

    fn reference(&mut self, path: String) -> &mut Reference {
        let known = self.references.iter().position(|reference| reference.path == path);
        let position = known.unwrap_or(self.references.len());
        if known.is_none() {
            // No name that a user can write starts with @.
            let (variable, presence_variable) = (format!("@{position}"), format!("@has{position}"));
            self.references.push(Reference { path, variable, presence_variable, is_tested: false });
        }
        &mut self.references[position]
    }
}
