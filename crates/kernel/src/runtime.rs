//! All that the sessions of one program share: its declarations, its classes and the library's functions.

use std::any::TypeId;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use nyash_model::hir::Function;
use nyash_model::{BoxDeclaration, BoxId, FunctionId, Library, Methods, Program, Supplier, VariantId, hir};
use serde::{Deserialize, Serialize};

use crate::declared::DeclaredClass;
use crate::protocol::method;
use crate::stack::StackPool;
use crate::{
    BoxClass, BoxFactory, Method, NativeMethod, Of, ProvidedClass, Storage, arities, tuples, universal,
};

/// A class's number in its runtime, which every cell carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClassId(pub u32);

impl ClassId {
    pub const NULL: Self = Self(0);
    pub const BOOL: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    pub const FLOAT: Self = Self(3);
    pub const TEXT: Self = Self(4);
    pub const LIST: Self = Self(5);
    pub const FUNCTION: Self = Self(6);
    pub const ERROR: Self = Self(7);
    pub const RESULT: Self = Self(8);
    pub const FUTURE: Self = Self(9);
    pub const WEAK: Self = Self(10);
    /// The cell of a shared variable, which no program sees.
    pub const VARIABLE: Self = Self(11);
    /// See [`crate::Session::unnamed_box`].
    pub(crate) const UNNAMED: Self = Self(12);

    /// The types that the language itself makes, in the order of their numbers.
    pub const BUILTIN_NAMES: [&'static str; 12] = [
        "NullBox",
        "BoolBox",
        "IntegerBox",
        "FloatBox",
        "StringBox",
        "ArrayBox",
        "FunctionBox",
        "ErrorBox",
        "ResultBox",
        "FutureBox",
        "WeakBox",
        "<variable>",
    ];

    pub fn is_builtin(self) -> bool {
        self <= Self::VARIABLE
    }

    /// The class that a box of this declared class has once it is finalised. So a class test is also a liveness test.
    pub fn dead_twin(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone)]
pub struct Class {
    /// What `typeName()` gives.
    pub name: Arc<str>,
    pub kind: ClassKind,
    pub behaviour: Arc<dyn BoxClass>,
}

#[derive(Clone)]
pub enum ClassKind {
    /// With the id of its factory, which is empty for a builtin type that no provider serves.
    Provided(Arc<str>),
    Declared(Arc<DeclaredClass>),
    Dead(BoxId),
    Variant(VariantId),
}

/// The classes and library functions that the factories gave.
#[derive(Clone, Default)]
pub struct BoxRegistry {
    classes: Vec<Class>,
    by_name: HashMap<Arc<str>, ClassId>,
    by_state: HashMap<TypeId, ClassId>,
    externs: Vec<Arc<NativeMethod>>,
}

impl BoxRegistry {
    /// The class that `new NAME` makes, unless the program declares that name.
    pub fn get_class(&self, name: &str) -> Option<ClassId> {
        self.by_name.get(name).copied()
    }

    /// The classes that programs can name.
    pub fn provided(&self) -> impl Iterator<Item = (&str, ClassId)> {
        self.by_name.iter().map(|(name, &class)| (&**name, class)).filter(|(name, _)| !hir::is_hidden(name))
    }

    pub fn externs(&self) -> impl Iterator<Item = &NativeMethod> {
        self.externs.iter().map(|function| &**function).filter(|function| !hir::is_hidden(&function.name))
    }

    /// A library function, or a method that works on its type's name.
    pub fn get_extern(&self, name: &str, arity: usize) -> Option<&NativeMethod> {
        let mut externs = self.externs.iter().rev().map(|function| &**function);
        externs.find(|function| function.name == name && function.arity.accepts(arity)).or_else(|| {
            let (class, method) = name.split_once('.')?;
            match self.classes[self.get_class(class)?.0 as usize].behaviour.lookup_method(method, arity)? {
                Method::Native(method) if method.ignores_receiver => Some(method),
                _ => None,
            }
        })
    }

    /// The class that a signature means by that name, even if another provider has taken the name before or since.
    pub fn first_class(&self, name: &str) -> Option<ClassId> {
        let provided = self.classes.iter().take_while(|class| matches!(class.kind, ClassKind::Provided(_)));
        let named = (0..).map(ClassId).zip(provided).filter(|(_, class)| *class.name == *name);
        named.min_by_key(|(_, class)| !class.behaviour.is_named_by_signatures()).map(|(id, _)| id)
    }

    pub(crate) fn class_of_state(&self, state: TypeId) -> Option<ClassId> {
        self.by_state.get(&state).copied()
    }

    fn add(&mut self, name: &str, kind: ClassKind, behaviour: Arc<dyn BoxClass>) -> ClassId {
        self.classes.push(Class { name: name.into(), kind, behaviour });
        ClassId(self.classes.len() as u32 - 1)
    }

    fn add_factory(&mut self, factory: &dyn BoxFactory) -> Result<(), String> {
        let kind = ClassKind::Provided(factory.id().into());
        for declaration in factory.declarations().iter().filter(|declaration| factory.can_build(declaration))
        {
            let behaviour = factory.build_class(declaration)?;
            if behaviour.name() != declaration.name {
                return Err(format!(
                    "{} gives a {} for {}",
                    factory.id(),
                    behaviour.name(),
                    declaration.name
                ));
            }
            let storage = behaviour.traits().storage;
            let id = if storage == Storage::Builtin {
                let index = ClassId::BUILTIN_NAMES.iter().position(|&name| name == declaration.name);
                let index =
                    index.ok_or_else(|| format!("the kernel has no storage for {}", declaration.name))?;
                (self.classes[index].kind, self.classes[index].behaviour) = (kind.clone(), behaviour);
                ClassId(index as u32)
            } else {
                self.add(&declaration.name, kind.clone(), behaviour)
            };
            if let Storage::State(state) = storage {
                self.by_state.entry(state).or_insert(id);
            }
            self.by_name.insert(self.classes[id.0 as usize].name.clone(), id);
        }
        self.externs.extend(factory.externs());
        Ok(())
    }
}

/// Collects the providers of a runtime. Nothing registers globally.
#[derive(Clone, Default)]
pub struct NyashRuntimeBuilder {
    factories: Vec<Arc<dyn BoxFactory>>,
    has_host_tasks: bool,
}

impl NyashRuntimeBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_factory(mut self, factory: Arc<dyn BoxFactory>) -> Self {
        self.factories.push(factory);
        self
    }

    /// See [`Library::has_host_tasks`].
    pub fn with_host_tasks(self) -> Self {
        Self { has_host_tasks: true, ..self }
    }

    pub fn factories(&self) -> &[Arc<dyn BoxFactory>] {
        &self.factories
    }

    /// What the compiler needs to know of these providers.
    pub fn library(&self) -> Library {
        let mut library = Library::default();
        library.implicit_methods = &method::IMPLICIT;
        library.has_host_tasks = self.has_host_tasks;
        ClassId::BUILTIN_NAMES.iter().for_each(|name| library.add_type(name, Supplier::Standard));
        for factory in &self.factories {
            let supplier = supplier_of(&**factory);
            for function in factory.externs() {
                library.add_function(&function.name, function.arity.least..=function.arity.most, supplier);
            }
            factory.declarations().iter().for_each(|declared| library.add_type(&declared.name, supplier));
            if factory.starts_tasks() {
                if factory.externs().iter().any(|function| function.name == hir::IN_WORKER) {
                    library.starting_workers.extend(factory.declarations().into_iter().map(|each| each.name));
                }
                library
                    .starting_tasks
                    .extend(factory.externs().iter().map(|function| function.name.to_string()));
                library
                    .starting_tasks
                    .extend(factory.declarations().iter().map(|declared| declared.name.to_string()));
            }
        }
        library.methods = Some(Arc::new(LinkedFactories(self.factories.clone())));
        library
    }

    /// Fails with the reason that a factory gave for not building a class.
    pub fn build(&self, program: Program) -> Result<Arc<NyashRuntime>, String> {
        let mut registry = BoxRegistry::default();
        for name in ClassId::BUILTIN_NAMES {
            // SAFETY: these are the types that the kernel stores.
            let class = unsafe { ProvidedClass::with_storage(name, Storage::Builtin) };
            registry.add(name, ClassKind::Provided("".into()), Arc::new(class));
        }
        registry.add("<state>", ClassKind::Provided("".into()), Arc::new(ProvidedClass::new("<state>")));
        self.factories.iter().try_for_each(|factory| registry.add_factory(&**factory))?;
        Ok(NyashRuntime::assemble(program, registry, Vec::new(), Vec::new()))
    }
}

fn supplier_of(factory: &dyn BoxFactory) -> Supplier {
    if factory.id().starts_with("kernel:") { Supplier::Standard } else { Supplier::Foreign }
}

struct LinkedFactories(Vec<Arc<dyn BoxFactory>>);

impl LinkedFactories {
    fn class(&self, name: &str, is_wanted: impl Fn(Supplier) -> bool) -> Option<Arc<dyn BoxClass>> {
        let declaration = BoxDeclaration::provided(name);
        let mut wanted = self.0.iter().filter(|factory| is_wanted(supplier_of(&***factory)));
        wanted.rfind(|factory| factory.can_build(&declaration))?.build_class(&declaration).ok()
    }
}

impl Methods for LinkedFactories {
    fn has(&self, owner: &str, name: &str, arity: usize) -> bool {
        let class = self.class(owner, |supplier| supplier == Supplier::Standard);
        class.is_some_and(|class| class.lookup_method(name, arity).is_some())
    }

    fn give_iterator(&self, types: &[&str], is_named: &dyn Fn(&str) -> bool) -> bool {
        let gives_one = |method: &NativeMethod| {
            method.signature.is_some_and(|signature| matches!(signature.result, Of::Iterator { .. }))
        };
        let has_such_method = |class: Arc<dyn BoxClass>| {
            let is_called = |name: &&str| is_named(name) || is_named(&[class.name(), name].join("."));
            class.method_names().into_iter().filter(is_called).any(|name| {
                let mut methods = arities().filter_map(|arity| class.lookup_method(name, arity));
                methods.any(|method| matches!(method, Method::Native(method) if gives_one(method)))
            })
        };
        let mut functions = self.0.iter().flat_map(|factory| factory.externs());
        // A box may give another of its provider's, whose type the program need not name.
        let families = self.0.iter().take_while(|_| !types.is_empty()).map(|factory| factory.declarations());
        let named = families.filter(|family| family.iter().any(|declared| types.contains(&&*declared.name)));
        functions.any(|function| gives_one(&function) && is_named(&function.name))
            || named
                .flatten()
                .filter_map(|declared| self.class(&declared.name, |_| true))
                .any(has_such_method)
    }
}

pub struct NyashRuntime {
    program: Program,
    registry: BoxRegistry,
    box_classes: Vec<ClassId>,
    variant_classes: Vec<ClassId>,
    pub(crate) universal: Vec<NativeMethod>,
    pub(crate) stacks: StackPool,
    /// The top-level functions by name, once a host has asked for one.
    top_level: OnceLock<HashMap<Box<str>, Vec<FunctionId>>>,
}

impl Drop for NyashRuntime {
    /// The functions nest as deeply as their source, which may be too much for the stack of the host's thread.
    fn drop(&mut self) {
        _ = self.stacks.run(|| self.program.functions.clear());
    }
}

impl NyashRuntime {
    /// The runtime of a program that continues this one's. Classes keep their numbers.
    pub fn extended(&self, program: Program) -> Arc<Self> {
        Self::assemble(program, self.registry.clone(), self.box_classes.clone(), self.variant_classes.clone())
    }

    fn assemble(
        program: Program,
        mut registry: BoxRegistry,
        mut box_classes: Vec<ClassId>,
        mut variant_classes: Vec<ClassId>,
    ) -> Arc<Self> {
        let inert: Arc<dyn BoxClass> = Arc::new(ProvidedClass::new(""));
        for (id, declaration) in (0..).map(BoxId).zip(&program.boxes).skip(box_classes.len()) {
            for parent in &declaration.library_parents {
                if let Some(class) = registry.get_class(&program[parent.name]) {
                    registry.classes[class.0 as usize].behaviour.prepare_as_parent();
                }
            }
            let class = Arc::new(DeclaredClass::new(id, &program));
            box_classes.push(registry.add(&declaration.name, ClassKind::Declared(class.clone()), class));
            registry.add(&declaration.name, ClassKind::Dead(id), inert.clone());
        }
        let with_parts: Arc<dyn BoxClass> = Arc::new(universal::variant_with_parts());
        let mut tuple: Option<Arc<dyn BoxClass>> = None;
        for (id, variant) in (0..).map(VariantId).zip(&program.variants).skip(variant_classes.len()) {
            let class = match variant.parts {
                0 => inert.clone(),
                _ if variant.is_tuple => tuple.get_or_insert_with(|| Arc::new(tuples::class())).clone(),
                _ => with_parts.clone(),
            };
            variant_classes.push(registry.add(&program[variant.enum_name], ClassKind::Variant(id), class));
        }
        let (universal, stacks) = (universal::methods(), StackPool::default());
        Arc::new(Self {
            program,
            registry,
            box_classes,
            variant_classes,
            universal,
            stacks,
            top_level: OnceLock::new(),
        })
    }

    /// The top-level functions that a bare name means to a host, one for each number of arguments.
    #[inline]
    pub(crate) fn functions_named(&self, name: &str) -> &[FunctionId] {
        let by_name = self.top_level.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::default();
            for &(name, function) in &self.program.named_functions {
                let name = &self.program[name];
                if self.program.function_id(name, self.program[function].takes.least as usize)
                    == Some(function)
                {
                    by_name.entry(name.into()).or_default().push(function);
                }
            }
            by_name
        });
        by_name.get(name).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn program(&self) -> &Program {
        &self.program
    }

    #[inline]
    pub fn registry(&self) -> &BoxRegistry {
        &self.registry
    }

    pub fn type_space(&self) -> &[BoxDeclaration] {
        &self.program.boxes
    }

    pub fn fn_space(&self) -> &[Function] {
        &self.program.functions
    }

    #[inline]
    pub fn class(&self, id: ClassId) -> &Class {
        &self.registry.classes[id.0 as usize]
    }

    /// False if no finaliser can call `exit`. Such an exit waits for the next safepoint, so if this holds, every engine
    /// must have one at each function's entry and before each pass of a loop.
    pub fn finalisers_may_exit(&self) -> bool {
        let program = self.program();
        program.names.find("exit").is_some()
            && program.boxes.iter().any(|declared| declared.finaliser.is_some())
    }

    /// Whether it may matter that a run ends in good order: the program has a finaliser or a handler, or names a type
    /// whose provider has more to do than free it, or a function that gives one.
    pub fn has_clean_up(&self) -> bool {
        let (program, registry) = (self.program(), &self.registry);
        let named = program.library_types.iter().filter_map(|&name| registry.get_class(&program[name]));
        let given = registry.externs().filter_map(|function| match function.signature?.result {
            crate::Of::New { class, .. } => {
                program.names.find(&function.name).and(registry.first_class(class))
            }
            _ => None,
        });
        let has_more_to_do =
            |class| self.class(class).behaviour.lifecycle().is_some_and(|hooks| !hooks.only_frees());
        program.in_handler.is_some() || self.declares_finalisers() || named.chain(given).any(has_more_to_do)
    }

    pub(crate) fn declares_finalisers(&self) -> bool {
        self.program().boxes.iter().any(|declared| declared.finaliser.is_some())
    }

    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassId> + use<> {
        (0..self.registry.classes.len() as u32).map(ClassId)
    }

    #[inline]
    pub fn box_class(&self, id: BoxId) -> ClassId {
        self.box_classes[id.0 as usize]
    }

    #[inline]
    pub fn variant_class(&self, id: VariantId) -> ClassId {
        self.variant_classes[id.0 as usize]
    }

    /// The declaration of a class whose boxes are alive.
    pub fn declared_box(&self, class: ClassId) -> Option<BoxId> {
        match &self.class(class).kind {
            ClassKind::Declared(class) => Some(class.id),
            _ => None,
        }
    }
}
