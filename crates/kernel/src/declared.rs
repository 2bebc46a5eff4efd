//! The class of a box that the program declares.

use nyash_model::hir::{Constant, is_hidden};
use nyash_model::{Arities, BoxId, Field, FunctionId, Inherited, Member, Members, Program};

use crate::{Access, BoxClass, ClassId, Method, Outcome, Raised, Session, Value};

/// Its tables are the declaration's own, shared, so making one costs nothing for what the box inherits.
pub struct DeclaredClass {
    pub id: BoxId,
    name: String,
    finaliser: Option<FunctionId>,
    /// With their arities. They answer to the name `birth`.
    constructors: Vec<(Arities, FunctionId)>,
    methods: Members,
    properties: Members,
    fields: Inherited<Field>,
}

fn is_visible(private_to: Option<BoxId>, from: Option<BoxId>) -> bool {
    private_to.is_none() || private_to == from
}

impl DeclaredClass {
    pub(crate) fn new(id: BoxId, program: &Program) -> Self {
        let declaration = &program[id];
        Self {
            id,
            name: declaration.name.clone(),
            finaliser: declaration.finaliser,
            constructors: declaration.constructors.iter().map(|&id| (program[id].takes, id)).collect(),
            methods: declaration.methods.clone(),
            properties: declaration.properties.clone(),
            fields: declaration.fields.clone(),
        }
    }

    fn constructors_named(&self, name: &str) -> &[(Arities, FunctionId)] {
        if name == "birth" { &self.constructors } else { &[] }
    }

    /// The method that code inside `from` may call.
    pub(crate) fn method(&self, name: &str, arity: usize, from: Option<BoxId>) -> Option<FunctionId> {
        match self.methods.get(name, arity) {
            Some(method) => is_visible(method.private_to, from).then_some(method.function),
            None => {
                self.constructors_named(name).iter().find(|birth| birth.0.accepts(arity)).map(|birth| birth.1)
            }
        }
    }

    /// The same, whatever its arity, if there is just one.
    pub(crate) fn only_method(&self, name: &str, from: Option<BoxId>) -> Option<FunctionId> {
        let visible = self.methods.named(name).filter(|method| is_visible(method.private_to, from));
        let constructors = self.constructors_named(name).iter().map(|birth| birth.1);
        let mut all = visible.map(|method| method.function).chain(constructors);
        all.next().filter(|_| all.next().is_none() && !is_hidden(name))
    }

    pub(crate) fn field(&self, name: &str, from: Option<BoxId>) -> Option<Access> {
        if let Some(&Member { function, private_to, .. }) = self.properties.get(name, 0) {
            return is_visible(private_to, from).then_some(Access::Property(function));
        }
        let (slot, field) = self.fields.locate(name, 0)?;
        let access = if field.value.weak { Access::WeakSlot(slot) } else { Access::Slot(slot) };
        is_visible(field.value.private_to, from).then_some(access)
    }

    /// Whether it has such a member at all, private or not.
    pub(crate) fn has_member(&self, name: &str) -> bool {
        self.fields.get(name, 0).is_some()
            || self.properties.get(name, 0).is_some()
            || self.methods.named(name).next().is_some()
            || !self.constructors_named(name).is_empty()
    }

    pub(crate) fn field_names(&self) -> impl Iterator<Item = &str> {
        let stored = self.fields.history().filter(|field| !field.value.hidden).map(|field| &*field.name);
        stored.chain(self.properties.names())
    }

    /// It is no [`crate::BoxLifecycle`], which anyone could call with a box of another class.
    #[inline(always)]
    pub(crate) fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        match self.finaliser {
            Some(finaliser) if session.halted.borrow().is_none() => {
                session.run_function(finaliser, std::slice::from_ref(this)).map(drop)
            }
            _ => Ok(()),
        }
    }
}

// SAFETY: it promises nothing, and only the runtime of its own program asks it for methods.
unsafe impl BoxClass for DeclaredClass {
    fn name(&self) -> &str {
        &self.name
    }

    fn instantiate(&self, session: &Session, _: ClassId, args: &[Value]) -> Outcome {
        let program = session.program();
        let declaration = &program[self.id];
        if declaration.is_static {
            return Ok(session.constant(Constant::StaticBox(self.id)));
        }
        let constructor = |arity| program.constructor(self.id, arity);
        let accepts =
            |arity| constructor(arity).is_some() || arity == 0 && declaration.constructors.is_empty();
        if !accepts(args.len()) {
            return Err(session.wrong_arity(&format!("new {}", self.name), args.len(), accepts));
        }
        let this = session.blank_box(self.id);
        let initialisers = declaration.initialisers.iter().map(|&function| (function, &[][..]));
        for (function, args) in initialisers.chain(constructor(args.len()).map(|function| (function, args))) {
            session.call_declared(function, &this, args).inspect_err(|_| session.abandon(&this))?;
        }
        Ok(this)
    }

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>> {
        self.method(name, arity, None).map(Method::Declared)
    }

    fn method_names(&self) -> Vec<&str> {
        self.methods.names().chain(self.constructors.first().map(|_| "birth")).collect()
    }
}
