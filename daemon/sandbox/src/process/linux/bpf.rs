//! Instructions of classic BPF, in which seccomp filters and socket filters are written.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

pub type Instruction = sock_filter;

pub fn load_word(offset: u32) -> Instruction {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

pub fn load_byte(offset: u32) -> Instruction {
    statement(BPF_LD | BPF_B | BPF_ABS, offset)
}

/// Keeps only the bits of `mask` in the loaded value.
pub fn and(mask: u32) -> Instruction {
    statement(BPF_ALU | BPF_AND | BPF_K, mask)
}

/// Ends the program with `result`.
pub fn ret(result: u32) -> Instruction {
    statement(BPF_RET | BPF_K, result)
}

/// Ends the program with `result` if the loaded value passes `test` against `value`.
pub fn ret_if(test: u32, value: u32, result: u32) -> [Instruction; 2] {
    [jump(test, value, 0, 1), ret(result)]
}

/// Applies `test` to the loaded value and `value`, and skips a number of instructions.
pub fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> Instruction {
    Instruction {
        jt: skip_if_true,
        jf: skip_if_false,
        ..statement(BPF_JMP | test | BPF_K, value)
    }
}

/// The form in which the kernel takes a program. It points into `instructions`, which must outlive it.
pub fn as_program(instructions: &[Instruction]) -> libc::sock_fprog {
    libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_ptr().cast_mut(),
    }
}

fn statement(code: u32, value: u32) -> Instruction {
    Instruction {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: value,
    }
}
