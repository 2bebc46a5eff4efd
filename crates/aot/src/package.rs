//! Carries bytes inside a copy of an ELF executable.
//!
//! They become a section in a read-only segment of its own. So `strip` keeps them, as it would not keep bytes that were
//! merely appended, and the running program finds them in its memory. The segment's header takes the place of a note's.
//! Whatever the system does not load, such as symbols, is left out of the copy.

use object::elf::{FileHeader64, PF_R, PT_LOAD, PT_NOTE, SHF_ALLOC, SHT_PROGBITS, SHT_STRTAB};
use object::{NativeEndian, U32, U64, pod};

type Segment = object::elf::ProgramHeader64<NativeEndian>;
type Section = object::elf::SectionHeader64<NativeEndian>;

const NATIVE: NativeEndian = NativeEndian;
const SECTION_NAME: &[u8] = b".nyash\0";
/// The segment starts with this.
const MAGIC: &[u8] = b"nyash\0\x01\0";
/// The largest page of any supported system.
const PAGE: u64 = 1 << 16;

/// A copy of `executable` in which [`payload`] gives those bytes. `None` if it is no suitable ELF file.
pub fn pack(executable: &[u8], payload: &[u8]) -> Option<Vec<u8>> {
    let mut header = *pod::from_bytes::<FileHeader64<NativeEndian>>(executable).ok()?.0;
    if header.e_ident.magic != object::elf::ELFMAG || header.e_ident.class != object::elf::ELFCLASS64 {
        return None;
    }
    let segments_at = header.e_phoff.get(NATIVE) as usize;
    let mut segments: Vec<Segment> = table(executable, segments_at, header.e_phnum.get(NATIVE))?;
    let mut sections: Vec<Section> =
        table(executable, header.e_shoff.get(NATIVE) as usize, header.e_shnum.get(NATIVE))?;
    let names_section = *sections.get(usize::from(header.e_shstrndx.get(NATIVE)))?;
    let names = executable.get(names_section.sh_offset.get(NATIVE) as usize..)?;
    let names = names.get(..names_section.sh_size.get(NATIVE) as usize)?;

    let last = segments.iter().rposition(|segment| segment.p_type.get(NATIVE) == PT_LOAD)?;
    let file_end = segments[last].p_offset.get(NATIVE) + segments[last].p_filesz.get(NATIVE);
    let memory_end = segments[last].p_vaddr.get(NATIVE) + segments[last].p_memsz.get(NATIVE);
    let mut file = executable.get(..file_end as usize)?.to_vec();

    let (offset, size) = append(&mut file, &[MAGIC, payload]);
    let address = memory_end.next_multiple_of(PAGE) + offset % PAGE;
    let note = segments.iter().rposition(|segment| segment.p_type.get(NATIVE) == PT_NOTE)?;
    let segment = Segment {
        p_type: U32::new(NATIVE, PT_LOAD),
        p_flags: U32::new(NATIVE, PF_R),
        p_offset: U64::new(NATIVE, offset),
        p_vaddr: U64::new(NATIVE, address),
        p_paddr: U64::new(NATIVE, address),
        p_filesz: U64::new(NATIVE, size),
        p_memsz: U64::new(NATIVE, size),
        p_align: segments[last].p_align,
    };
    segments.remove(note);
    segments.insert(last + usize::from(note > last), segment);

    let is_loaded = |section: &Section| section.sh_flags.get(NATIVE) & u64::from(SHF_ALLOC) != 0;
    sections.truncate(sections.iter().rposition(is_loaded)? + 1);
    sections.push(section(names.len() as u32, SHT_PROGBITS, Some(address), (offset, size)));
    let all_names = append(&mut file, &[names, SECTION_NAME]);
    sections.push(section(names_section.sh_name.get(NATIVE), SHT_STRTAB, None, all_names));

    header.e_shoff.set(NATIVE, append(&mut file, &[pod::bytes_of_slice(&sections)]).0);
    header.e_shnum.set(NATIVE, sections.len() as u16);
    header.e_shstrndx.set(NATIVE, sections.len() as u16 - 1);
    for (at, bytes) in [(0, pod::bytes_of(&header)), (segments_at, pod::bytes_of_slice(&segments))] {
        file.get_mut(at..at + bytes.len())?.copy_from_slice(bytes);
    }
    Some(file)
}

/// Whether a file came from [`pack`].
pub fn is_packed(file: &[u8]) -> bool {
    let last_segment = || {
        let header = pod::from_bytes::<FileHeader64<NativeEndian>>(file).ok()?.0;
        let segments: Vec<Segment> =
            table(file, header.e_phoff.get(NATIVE) as usize, header.e_phnum.get(NATIVE))?;
        let segment = segments.iter().rfind(|segment| segment.p_type.get(NATIVE) == PT_LOAD)?;
        file.get(segment.p_offset.get(NATIVE) as usize..)
    };
    file.starts_with(&object::elf::ELFMAG) && last_segment().is_some_and(|bytes| bytes.starts_with(MAGIC))
}

fn table<T: pod::Pod>(file: &[u8], offset: usize, count: u16) -> Option<Vec<T>> {
    Some(pod::slice_from_bytes(file.get(offset..)?, count.into()).ok()?.0.to_vec())
}

/// Gives the offset and the size of what it has added.
fn append(file: &mut Vec<u8>, parts: &[&[u8]]) -> (u64, u64) {
    let offset = file.len().next_multiple_of(8);
    file.resize(offset, 0);
    parts.iter().for_each(|part| file.extend_from_slice(part));
    (offset as u64, (file.len() - offset) as u64)
}

fn section(name: u32, kind: u32, address: Option<u64>, (offset, size): (u64, u64)) -> Section {
    Section {
        sh_name: U32::new(NATIVE, name),
        sh_type: U32::new(NATIVE, kind),
        sh_flags: U64::new(NATIVE, address.map_or(0, |_| SHF_ALLOC.into())),
        sh_addr: U64::new(NATIVE, address.unwrap_or(0)),
        sh_offset: U64::new(NATIVE, offset),
        sh_size: U64::new(NATIVE, size),
        sh_link: U32::new(NATIVE, 0),
        sh_info: U32::new(NATIVE, 0),
        sh_addralign: U64::new(NATIVE, 1),
        sh_entsize: U64::new(NATIVE, 0),
    }
}

/// The bytes that [`pack`] put in the running executable.
pub fn payload() -> Option<&'static [u8]> {
    nyash_os::code::last_segment()?.strip_prefix(MAGIC)
}
