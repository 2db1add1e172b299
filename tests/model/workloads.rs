//! Small kernels that between them use every part of the model, with the answers that they must give.

use warpsim::exec::Launch;

use crate::harness::*;

/// The part of the data that each has to itself, so that all can run at once.
const REGION_BYTES: u64 = 64 << 10;

pub struct Workload {
    pub name: &'static str,
    pub launch: Launch,
    address: u64,
    expected: Vec<u32>,
}

impl Workload {
    /// Checks what one run has left in memory.
    pub fn check(&self, bench: &Bench) {
        let expected: Vec<_> = self
            .expected
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect();
        let mut found = vec![0; expected.len()];
        bench.memory.read(self.address, &mut found).unwrap();
        assert!(found == expected, "{} gave a wrong answer", self.name);
    }
}

/// Hands each thread's number round the block, three times, through conflicting banks.
const BARRIERS: &str = "
    mov.u32 %r1, tile; mad.lo.u32 %r2, %thread, 8, %r1;
    add.u32 %r3, %thread, 33; rem.u32 %r3, %r3, 96; mad.lo.u32 %r3, %r3, 8, %r1;
    mov.u32 %r4, %index; mov.u32 %r5, 3;
again:
    st.shared.u32 [%r2], %r4; bar.sync 0; ld.shared.u32 %r4, [%r3]; bar.sync 0;
    sub.u32 %r5, %r5, 1; setp.ne.u32 %p1, %r5, 0; @%p1 bra again;
    st.global.u32 [%own], %r4;";

/// Draws a ticket and adds it up, and reads a word back behind its own reduction.
const ATOMICS: &str = "
    atom.global.add.u32 %r1, [%data], 1; red.global.add.u32 [%data+4], %r1;
    red.global.add.u32 [%own+8], 5; ld.global.u32 %r2, [%own+8];
    add.u32 %r2, %r2, 1; st.global.u32 [%own+8], %r2;";

/// Two lanes of every warp add to a word under a lock.
const LOCK: &str = "
    and.b32 %r1, %thread, 15; setp.ne.u32 %p1, %r1, 0; @%p1 ret;
acquire:
    atom.global.cas.b32 %r1, [%data], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra acquire;
    ld.volatile.global.u32 %r2, [%data+4]; add.u32 %r2, %r2, 1; st.global.u32 [%data+4], %r2;
    membar.gl; st.volatile.global.u32 [%data], 0;";

/// Sums up to a bound that differs from lane to lane, and swaps with a neighbour.
const DIVERGENCE: &str = "
    and.b32 %r1, %thread, 7; mov.u32 %r2, 0;
again:
    setp.eq.u32 %p1, %r1, 0; @%p1 bra done;
    add.u32 %r2, %r2, %r1; sub.u32 %r1, %r1, 1; bra again;
done:
    shfl.sync.bfly.b32 %r2, %r2, 1, 31, -1; st.global.u32 [%own], %r2;";

/// Keeps `n` in local memory across a recursive call, and so sums from 1 to `n`.
pub const TRIANGLE: &str = "
    .func (.reg .b32 %sum) triangle(.reg .b32 %n) {
        .local .u32 saved; .reg .b32 %less; .reg .pred %zero;
        mov.u32 %sum, 0; setp.eq.u32 %zero, %n, 0; @%zero ret;
        st.local.u32 [saved], %n; sub.u32 %less, %n, 1; call (%sum), triangle, (%less);
        ld.local.u32 %less, [saved]; add.u32 %sum, %sum, %less; ret;
    }";
const CALLS: &str =
    "and.b32 %r1, %thread, 3; call (%r2), triangle, (%r1); st.global.u32 [%own], %r2;";

/// Every lane has a line of its own, and a constant that is zero.
const SCATTER: &str = "
    mad.wide.u32 %rd1, %index, 128, %data; ld.global.u32 %r1, [%rd1];
    mad.lo.u32 %r2, %thread, 16, 983040; ld.const.u32 %r2, [%r2];
    add.u32 %r1, %r1, %r2; add.u32 %r1, %r1, %index; st.global.u32 [%rd1], %r1;";

/// Prints a line per block while the load/store unit is busy.
const PRINT: &str = "
    .local .align 8 .u64 text; .param .b64 format; .param .b64 arguments; .param .b32 count;
    st.local.u64 [text], 0x0a6968; cvta.local.u64 %rd1, text;
    mad.wide.u32 %rd2, %thread, 128, %data; ld.global.u32 %r1, [%rd2+4096]; ld.global.u32 %r1, [%rd2+8192];
    st.global.u32 [%own], 1; setp.ne.u32 %p1, %thread, 0; @%p1 ret;
    st.param.b64 [format], %rd1; st.param.b64 [arguments], 0; call (count), vprintf, (format, arguments);";
const VPRINTF: &str =
    ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);";

pub fn all() -> Vec<Workload> {
    let triangle = |n| n * (n + 1) / 2;
    let with = |declarations, blocks, threads, body| {
        launch_of(
            blocks,
            threads,
            program(declarations, &format!("{SETUP} {body}")),
        )
    };
    let workloads = [
        (
            "barriers",
            launch(5, 96, BARRIERS),
            for_each(5 * 96, |at| at / 96 * 96 + (at + 3 * 33) % 96),
        ),
        (
            "atomics",
            launch(5, 40, ATOMICS),
            [vec![200, triangle(199)], vec![6; 200]].concat(),
        ),
        ("lock", launch(4, 32, LOCK), vec![0, 4 * 2]),
        (
            "divergence",
            launch(4, 64, DIVERGENCE),
            for_each(4 * 64, |at| triangle((at ^ 1) % 8)),
        ),
        (
            "calls",
            with(TRIANGLE, 4, 32, CALLS),
            for_each(4 * 32, |at| triangle(at % 4)),
        ),
        (
            "scatter",
            launch(6, 64, SCATTER),
            for_each(6 * 64 * 32, |at| if at % 32 == 0 { at / 32 } else { 0 }),
        ),
        ("print", with(VPRINTF, 2, 64, PRINT), vec![1; 2 * 64]),
    ];
    let addresses = (DATA..).step_by(REGION_BYTES as usize);
    (workloads.into_iter().zip(addresses))
        .map(|((name, launch, expected), address)| Workload {
            name,
            launch: Launch {
                parameters: address.to_le_bytes().into(),
                ..launch
            },
            address,
            expected,
        })
        .collect()
}
