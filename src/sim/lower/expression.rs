//! Expressions.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use wgpu::naga::{
    BinaryOperator, Expression, Handle, Literal, RelationalFunction, Scalar, Span, TypeInner,
};

use super::builder::Number;
use super::lanewise::{Lane, by_width, lanewise};
use super::pointer::Pointer;
use super::{Item, Lowering};

fn bits_of(literal: Literal) -> u64 {
    match literal {
        Literal::F64(value) | Literal::AbstractFloat(value) => value.bits(),
        Literal::F32(value) => value.bits(),
        Literal::F16(value) => value.to_f32().bits(),
        Literal::U16(value) => value.into(),
        Literal::I16(value) => i32::from(value).bits(),
        Literal::U32(value) => value.into(),
        Literal::I32(value) => value.bits(),
        Literal::U64(value) => value,
        Literal::I64(value) | Literal::AbstractInt(value) => value.bits(),
        Literal::Bool(value) => value.into(),
    }
}

impl Lowering<'_> {
    /// Literals, arguments and variables are never emitted, so those are worked out here.
    pub(super) fn item(&mut self, handle: Handle<Expression>) -> Result<Item> {
        match &self.frame.items[handle.index()] {
            Some(item) => Ok(item.clone()),
            None => self.emit(handle),
        }
    }

    pub(super) fn emit(&mut self, handle: Handle<Expression>) -> Result<Item> {
        let item = self.expression(handle, self.frame.expressions.get_span(handle))?;
        self.ensure_small()?;
        Ok(self.frame.items[handle.index()].insert(item).clone())
    }

    pub(super) fn define(&mut self, handle: Option<Handle<Expression>>, value: Vec<Number>) {
        if let Some(handle) = handle {
            self.frame.items[handle.index()] = Some(value.into());
        }
    }

    pub(super) fn value(&mut self, handle: Handle<Expression>) -> Result<Rc<[Number]>> {
        match self.item(handle)? {
            Item::Value(numbers) => Ok(numbers),
            Item::Pointer(_) => bail!("it uses a pointer as a value"),
        }
    }

    pub(super) fn number(&mut self, handle: Handle<Expression>) -> Result<Number> {
        Ok(self.value(handle)?[0])
    }

    pub(super) fn optional(
        &mut self,
        handle: Option<Handle<Expression>>,
    ) -> Result<Option<Number>> {
        handle.map(|handle| self.number(handle)).transpose()
    }

    pub(super) fn pointer(&mut self, handle: Handle<Expression>) -> Result<Rc<Pointer>> {
        match self.item(handle)? {
            Item::Pointer(pointer) => Ok(pointer),
            Item::Value(_) => bail!("it keeps a pointer in a variable"),
        }
    }

    pub(super) fn type_of(&self, handle: Handle<Expression>) -> TypeInner {
        self.frame.types.get(handle, &self.types.module.types).clone()
    }

    /// A part of what `base` points to, or of its value.
    fn part(
        &mut self,
        base: Handle<Expression>,
        span: Span,
        select: impl FnOnce(&mut Self, &Pointer) -> Result<Pointer>,
    ) -> Result<Item> {
        let numbers = match self.item(base)? {
            Item::Pointer(pointer) => return Ok(select(self, &pointer)?.into()),
            Item::Value(numbers) => numbers,
        };
        let name = match self.frame.expressions[base] {
            Expression::Constant(constant) => self.types.module.constants[constant].name.as_ref(),
            _ => self.frame.function.named_expressions.get(&base),
        };
        let whole = Pointer::to_registers(
            &numbers,
            self.type_of(base),
            name.map_or("a value", |name| name),
        );
        let part = select(self, &whole)?;
        Ok(self.known_numbers(&part)?.map_or_else(|| self.load(&part, span), Ok)?.into())
    }

    fn expression(&mut self, handle: Handle<Expression>, span: Span) -> Result<Item> {
        let module = self.types.module;
        let constant =
            |init: Handle<Expression>| Item::Value(Rc::clone(&self.constants[init.index()]));
        let numbers = match self.frame.expressions[handle] {
            Expression::Literal(literal) => {
                vec![self.builder.constant(literal.scalar(), bits_of(literal))]
            }
            Expression::Constant(handle) => return Ok(constant(module.constants[handle].init)),
            Expression::Override(handle) => {
                return Ok(constant(
                    module.overrides[handle].init.context("an override has no value")?,
                ));
            }
            Expression::FunctionArgument(index) => {
                return Ok(self.frame.arguments[index as usize].clone());
            }
            Expression::LocalVariable(local) => return Ok(self.frame.locals[local.index()].clone()),
            Expression::GlobalVariable(global) => {
                return self.globals[global.index()].clone().context("a variable is not bound");
            }
            Expression::AccessIndex { base, index } => {
                return self.part(base, span, |this, base| this.member(base, index));
            }
            Expression::Access { base, index } => {
                let index = self.number(index)?;
                return self.part(base, span, |this, base| this.element(base, index));
            }
            Expression::ZeroValue(ty) => self.zero(self.types.get(ty))?,
            Expression::Compose { ref components, .. } => components
                .iter()
                .map(|component| self.value(*component))
                .collect::<Result<Vec<_>>>()?
                .concat(),
            Expression::Splat { size, value } => vec![self.number(value)?; size as usize],
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.value(vector)?;
                pattern[..size as usize]
                    .iter()
                    .map(|component| vector[*component as usize])
                    .collect()
            }
            Expression::Load { pointer } => {
                let pointer = self.pointer(pointer)?;
                self.load(&pointer, span)?
            }
            Expression::ArrayLength(array) => {
                let array = self.pointer(array)?;
                let length = self.length(&array)?;
                vec![self.builder.unsigned(length)]
            }
            Expression::Unary { op, expr } => {
                self.value(expr)?.iter().map(|it| self.builder.unary(op, *it)).collect()
            }
            Expression::Binary { op, left, right } => self.binary(op, left, right)?,
            Expression::Select { condition, accept, reject } => {
                let (conditions, accept, reject) =
                    (self.value(condition)?, self.value(accept)?, self.value(reject)?);
                let all = conditions.iter().cycle().zip(accept.iter().zip(&*reject));
                all.map(|(condition, (accept, reject))| {
                    self.builder.select(*condition, *accept, *reject)
                })
                .collect()
            }
            Expression::Relational { fun, argument } => {
                let all = self.value(argument)?;
                let test = |scalar: Scalar| match fun {
                    RelationalFunction::IsNan => {
                        by_width!(scalar, f32, f64, lanewise(|[a]: [T; 1]| a.is_nan()))
                    }
                    _ => by_width!(scalar, f32, f64, lanewise(|[a]: [T; 1]| a.is_infinite())),
                };
                match fun {
                    RelationalFunction::All => vec![self.builder.reduce(BinaryOperator::And, &all)],
                    RelationalFunction::Any => {
                        vec![self.builder.reduce(BinaryOperator::InclusiveOr, &all)]
                    }
                    _ => all
                        .iter()
                        .map(|it| self.builder.compute(test(it.scalar), &[*it], Scalar::BOOL))
                        .collect(),
                }
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let all =
                    [Some(arg), arg1, arg2, arg3].into_iter().flatten().map(|it| self.value(it));
                let all = all.collect::<Result<Vec<_>>>()?;
                let rows = if let TypeInner::Matrix { rows, .. } = self.type_of(arg) {
                    rows as usize
                } else {
                    0
                };
                self.builder.math(fun, &Vec::from_iter(all.iter().map(|it| &**it)), rows)
            }
            Expression::As { expr, kind, convert } => {
                let all = self.value(expr)?;
                match convert {
                    Some(width) => all
                        .iter()
                        .map(|it| self.builder.convert(*it, Scalar { kind, width }))
                        .collect(),
                    None => self.builder.bitcast(&all, Scalar { kind, ..all[0].scalar }),
                }
            }
            Expression::ImageLoad { image, coordinate, array_index, level, .. } => {
                let (texel, level) =
                    (self.texel(image, coordinate, array_index)?, self.optional(level)?);
                self.load_texel(texel, level, &self.type_of(handle), span)?
            }
            Expression::ImageQuery { image, query } => self.query_texture(image, query)?,
            Expression::ImageSample { .. } => self.sample(handle)?,
            Expression::CooperativeLoad { data, .. } => {
                self.load_matrix(&self.type_of(handle), data, span)?
            }
            Expression::CooperativeMultiplyAdd { a, b, c } => {
                self.multiply_matrices([a, b, c], span)?
            }
            _ => bail!("it uses ray queries or derivatives"),
        };
        Ok(numbers.into())
    }

    fn binary(
        &mut self,
        op: BinaryOperator,
        left: Handle<Expression>,
        right: Handle<Expression>,
    ) -> Result<Vec<Number>> {
        use TypeInner::{Matrix, Vector};
        let (a, b) = (self.value(left)?, self.value(right)?);
        let inner = match (op, self.type_of(left), self.type_of(right)) {
            (BinaryOperator::Multiply, Matrix { columns, .. }, Matrix { .. } | Vector { .. }) => {
                columns
            }
            (BinaryOperator::Multiply, Vector { size, .. }, Matrix { .. }) => size,
            _ => return Ok(self.builder.componentwise(op, &a, &b)),
        };
        Ok(self.builder.matrix_product(&a, &b, inner as usize))
    }
}
