//! The class of a box that the program declares.

use foldhash::HashMap;
use nyash_model::{BoxId, FunctionId, Program};

use crate::{Access, BoxClass, BoxLifecycle, ClassId, Method, Outcome, Raised, Session, Value};
use nyash_model::hir::Constant;

/// One arity of a method, with the box that it is private to.
type Overload = (usize, FunctionId, Option<BoxId>);

pub struct DeclaredClass {
    pub id: BoxId,
    name: String,
    finaliser: Option<FunctionId>,
    methods: HashMap<Box<str>, Vec<Overload>>,
    fields: HashMap<Box<str>, (Access, Option<BoxId>)>,
}

fn is_visible(private_to: Option<BoxId>, from: Option<BoxId>) -> bool {
    private_to.is_none() || private_to == from
}

impl DeclaredClass {
    pub(crate) fn new(id: BoxId, program: &Program) -> Self {
        let declaration = &program[id];
        let mut methods = HashMap::<Box<str>, Vec<_>>::default();
        let named = declaration
            .methods
            .iter()
            .map(|method| (&program[method.name], method.function, method.private_to));
        let constructors = declaration.constructors.iter().map(|&function| ("birth", function, None));
        for (name, function, private_to) in named.chain(constructors) {
            methods.entry(name.into()).or_default().push((
                program[function].arity as usize,
                function,
                private_to,
            ));
        }
        let stored = (0..).zip(&declaration.fields).map(|(slot, field)| {
            (
                field.name,
                if field.weak { Access::WeakSlot(slot) } else { Access::Slot(slot) },
                field.private_to,
            )
        });
        let computed = declaration.properties.iter();
        let computed =
            computed.map(|member| (member.name, Access::Property(member.function), member.private_to));
        let fields = stored
            .chain(computed)
            .map(|(name, access, private_to)| (program[name].into(), (access, private_to)));
        Self {
            id,
            name: declaration.name.clone(),
            finaliser: declaration.finaliser,
            methods,
            fields: fields.collect(),
        }
    }

    /// The methods of that name that code inside `from` may call, with their arities.
    pub(crate) fn methods(
        &self,
        name: &str,
        from: Option<BoxId>,
    ) -> impl Iterator<Item = (usize, FunctionId)> {
        let all = self.methods.get(name).into_iter().flatten();
        all.filter(move |method| is_visible(method.2, from)).map(|method| (method.0, method.1))
    }

    pub(crate) fn field(&self, name: &str, from: Option<BoxId>) -> Option<Access> {
        self.fields.get(name).filter(|field| is_visible(field.1, from)).map(|field| field.0)
    }

    /// Whether it has such a member at all, private or not.
    pub(crate) fn has_member(&self, name: &str) -> bool {
        self.fields.contains_key(name) || self.methods.contains_key(name)
    }

    pub(crate) fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(|name| &**name).filter(|name| !name.contains('#'))
    }
}

impl BoxClass for DeclaredClass {
    fn name(&self) -> &str {
        &self.name
    }

    fn instantiate(&self, session: &Session, _: ClassId, args: &[Value]) -> Outcome {
        let program = session.program();
        let declaration = &program[self.id];
        if declaration.is_static {
            return Ok(session.constant(Constant::StaticBox(self.id)));
        }
        let constructor =
            |arity| declaration.constructors.iter().find(|&&id| program[id].arity as usize == arity);
        let accepts =
            |arity| constructor(arity).is_some() || arity == 0 && declaration.constructors.is_empty();
        if !accepts(args.len()) {
            return Err(session.wrong_arity(&format!("new {}", self.name), args.len(), accepts));
        }
        let this = session.blank_box(self.id);
        let initialisers = declaration.initialisers.iter().map(|&function| (function, &[][..]));
        for (function, args) in initialisers.chain(constructor(args.len()).map(|&function| (function, args)))
        {
            session.call_declared(function, &this, args).inspect_err(|_| session.abandon(&this))?;
        }
        Ok(this)
    }

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>> {
        self.methods(name, None).find(|method| method.0 == arity).map(|method| Method::Declared(method.1))
    }

    fn method_names(&self) -> Vec<&str> {
        self.methods.keys().map(|name| &**name).collect()
    }

    fn lifecycle(&self) -> Option<&dyn BoxLifecycle> {
        self.finaliser.map(|_| self as _)
    }
}

impl BoxLifecycle for DeclaredClass {
    #[inline]
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        match self.finaliser {
            Some(finaliser) if session.halted.borrow().is_none() => {
                session.run_function(finaliser, std::slice::from_ref(this)).map(drop)
            }
            _ => Ok(()),
        }
    }
}
