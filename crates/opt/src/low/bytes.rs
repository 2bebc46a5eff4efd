//! Lowers the access to a buffer's bytes. An integer is read and written byte by byte, so it needs no alignment.

use nyash_kernel::Tag;
use nyash_kernel::layout::{BYTES_LENGTH, BYTES_ROOM, BYTES_START, BYTES_WRITABLE};
use nyash_mir::graph::ValueId;

use super::emit::{Label, Unpacked};
use super::lower::Lowering;
use super::{Comparison, IntOp, Low, Machine, Region};

const MAX_WIDTH: usize = size_of::<i64>();

impl Lowering<'_> {
    /// The number of bytes in an integer, if that is a constant which can be one.
    pub(super) fn literal_width(&self, width: Unpacked) -> Option<usize> {
        let known =
            self.out.graph[width.payload].integer().filter(|_| width.tags.only() == Some(Tag::Integer));
        usize::try_from(known?).ok().filter(|width| (1..=MAX_WIDTH).contains(width))
    }

    pub(super) fn read_bytes(
        &mut self,
        bytes: Unpacked,
        position: Unpacked,
        width: usize,
        slow: &mut Label,
    ) -> ValueId {
        let address = self.address_within(bytes, position, width, BYTES_LENGTH, slow);
        let mut integer = self.out.load_bytes(address, 0, 1, Region::Byte);
        for offset in 1..width {
            let byte = self.out.load_bytes(address, offset, 1, Region::Byte);
            let shifted = self.out.int_op(IntOp::ShiftLeft, byte, 8 * offset as i64);
            integer = self.out.op(Low::Int(IntOp::Or), &[integer, shifted], Machine::I64);
        }
        integer
    }

    pub(super) fn write_bytes(
        &mut self,
        bytes: Unpacked,
        position: Unpacked,
        width: usize,
        integer: Unpacked,
        slow: &mut Label,
    ) -> Unpacked {
        let integer = self.expect_within(integer, width, slow);
        let address = self.address_within(bytes, position, width, BYTES_WRITABLE, slow);
        self.out.store_bytes(address, 0, 1, integer, Region::Byte);
        for offset in 1..width {
            let byte = self.out.int_op(IntOp::ShiftRight, integer, 8 * offset as i64);
            self.out.store_bytes(address, offset, 1, byte, Region::Byte);
        }
        self.out.null()
    }

    pub(super) fn push_byte(&mut self, bytes: Unpacked, byte: Unpacked, slow: &mut Label) -> Unpacked {
        let byte = self.expect_within(byte, 1, slow);
        let length = self.out.load(bytes.payload, BYTES_LENGTH, Region::ListLength);
        let end = self.out.known(Tag::Integer, length);
        let address = self.address_within(bytes, end, 1, BYTES_ROOM, slow);
        self.out.store_bytes(address, 0, 1, byte, Region::Byte);
        // Bytes that have room are not lent.
        let longer = self.out.int_op(IntOp::Add, length, 1);
        for field in [BYTES_LENGTH, BYTES_WRITABLE] {
            self.out.store(bytes.payload, field, longer, Region::ListLength);
        }
        self.out.null()
    }

    /// Goes on with an integer that fits in so many bytes.
    fn expect_within(&mut self, value: Unpacked, width: usize, slow: &mut Label) -> ValueId {
        let integer = self.out.expect_payload(value, Tag::Integer, slow);
        if width < MAX_WIDTH {
            let fits = self.out.compare_to(Comparison::Below, integer, 1 << (8 * width));
            self.out.guard(fits, true, slow);
        }
        integer
    }

    /// `bound` is the offset of the number that the positions of all `width` bytes must be below.
    fn address_within(
        &mut self,
        bytes: Unpacked,
        position: Unpacked,
        width: usize,
        bound: usize,
        slow: &mut Label,
    ) -> ValueId {
        let position = self.out.expect_payload(position, Tag::Integer, slow);
        let bound = self.out.load(bytes.payload, bound, Region::ListLength);
        let is_inside = self.out.compare(Comparison::Below, position, bound);
        self.out.guard(is_inside, true, slow);
        if width > 1 {
            let last = self.out.int_op(IntOp::Add, position, width as i64 - 1);
            let is_inside = self.out.compare(Comparison::Below, last, bound);
            self.out.guard(is_inside, true, slow);
        }
        let start = self.out.load(bytes.payload, BYTES_START, Region::ListStorage);
        self.out.op(Low::Int(IntOp::Add), &[start, position], Machine::I64)
    }
}
