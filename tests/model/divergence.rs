//! Lanes part and meet again, and warps wait for one another.

use crate::harness::*;
use crate::workloads::TRIANGLE;

/// The instructions that one warp issues for `body`, which must also end with all lanes together.
fn issued(body: &str) -> u64 {
    let run = |body| {
        let body = format!("{body} activemask.b32 %r9; st.global.u32 [%own], %r9;");
        let (executed, masks) = outcome(&launch(1, 32, &body), 32).unwrap();
        assert_eq!(masks, [u32::MAX; 32]);
        executed.warp_instructions
    };
    run(body) - run("")
}

#[test]
fn both_sides_of_a_branch_run_once_and_a_side_without_lanes_not_at_all() {
    let split_at = |lane| {
        issued(&format!(
            "setp.lt.u32 %p1, %thread, {lane}; @%p1 bra low;
             mov.u32 %r1, 1; mov.u32 %r1, 2; bra join;
             low: mov.u32 %r1, 3;
             join:"
        ))
    };
    assert_eq!([0, 7, 32].map(split_at), [2 + 3, 2 + 3 + 1, 2 + 1]);
}

#[test]
fn a_block_laid_out_after_the_exit_rejoins_all_the_same() {
    let body = "setp.lt.u32 %p1, %thread, 7; @%p1 bra rare;
                join: activemask.b32 %r1; st.global.u32 [%own], %r1; ret;
                rare: mov.u32 %r2, 1; bra join;";
    assert_eq!(results(32, 32, body), [u32::MAX; 32]);
}

#[test]
fn a_loop_runs_as_often_as_its_slowest_lane_needs() {
    let body = "and.b32 %r1, %thread, 3;
                again: setp.eq.u32 %p1, %r1, 0; @%p1 bra done; sub.u32 %r1, %r1, 1; bra again;
                done:";
    assert_eq!(issued(body), 1 + 3 * 4 + 2);
}

#[test]
fn lanes_that_break_out_in_different_turns_run_the_code_after_the_break_together() {
    let body = "mov.u32 %r1, 0;
                again: setp.eq.u32 %p1, %r1, %thread; @%p1 bra early;
                add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 4; @%p1 bra again; bra done;
                early: mov.u32 %r2, 1;
                done:";
    assert_eq!(issued(body), 1 + 4 * 5 + 1 + 1);
}

#[test]
fn lanes_that_continue_early_wait_for_the_rest_of_the_turn() {
    let body = "mov.u32 %r1, 0; setp.lt.u32 %p2, %thread, 16;
                again: add.u32 %r1, %r1, 1; setp.gt.u32 %p1, %r1, 3; @%p1 bra done;
                @%p2 bra again; mov.u32 %r2, 1; bra again;
                done:";
    assert_eq!(issued(body), 2 + 3 * 6 + 3);
}

#[test]
fn a_jump_table_runs_each_target_once() {
    let body = "rem.u32 %r1, %thread, 3; cases: .branchtargets a, b, c; brx.idx %r1, cases;
                a: bra join; b: bra join; c: mov.u32 %r2, 1;
                join:";
    assert_eq!(issued(body), 2 + 3);
}

#[test]
fn lanes_that_recurse_to_different_depths_return_together() {
    let body = format!(
        "{SETUP} call (%r1), triangle, (%thread); activemask.b32 %r2;
         st.global.u32 [%own], %r1; st.global.u32 [%own+128], %r2;"
    );
    let (_, words) = outcome(&launch_of(1, 32, program(TRIANGLE, &body)), 64).unwrap();
    assert_eq!(words[..32], for_each(32, |n| n * (n + 1) / 2));
    assert_eq!(words[32..], [u32::MAX; 32]);
}

#[test]
fn thread_instructions_count_the_active_lanes_whatever_their_guard() {
    let body = "mov.u32 %r1, %tid.x; setp.lt.u32 %p1, %r1, 30; @%p1 ret; mov.u32 %r1, 0;";
    let (executed, _) = outcome(&launch_of(1, 40, program("", body)), 0).unwrap();
    assert_eq!(
        (executed.warp_instructions, executed.thread_instructions),
        (2 * 5, 3 * 40 + 2 * 10)
    );
}

#[test]
fn shuffles_at_different_instructions_meet() {
    let body = "setp.lt.u32 %p1, %thread, 16; @%p1 bra low;
                add.u32 %r1, %thread, 200; shfl.sync.bfly.b32 %r2, %r1, 16, 31, -1; bra join;
                low: add.u32 %r3, %thread, 100; shfl.sync.bfly.b32 %r2, %r3, 16, 31, -1;
                join: st.global.u32 [%own], %r2;";
    let partner = |lane| {
        if lane < 16 {
            200 + lane + 16
        } else {
            100 + lane - 16
        }
    };
    assert_eq!(results(32, 32, body), for_each(32, partner));
}

#[test]
fn a_vote_does_not_wait_for_members_that_exit() {
    let body = "setp.lt.u32 %p1, %thread, 8; @!%p1 bra leave;
                vote.sync.ballot.b32 %r1, %p1, -1; st.global.u32 [%own], %r1; ret;
                leave: st.global.u32 [%own], 1;";
    assert_eq!(
        results(32, 32, body),
        for_each(32, |lane| if lane < 8 { 0xff } else { 1 })
    );
}

#[test]
fn a_lane_that_spins_lets_the_lane_that_it_waits_for_run() {
    for (waiter, setter) in [("@%p1", "@!%p1"), ("@!%p1", "@%p1")] {
        let body = format!(
            "setp.eq.u32 %p1, %thread, 0; {setter} bra set;
             poll: ld.volatile.shared.u32 %r1, [tile]; setp.eq.u32 %p2, %r1, 0; @%p2 bra poll;
             {waiter} st.global.u32 [%data], %r1;
             set: st.volatile.shared.u32 [tile], 7;"
        );
        assert_eq!(results(2, 1, &body), [7]);
    }
}

#[test]
fn named_barriers_pair_a_producer_with_a_consumer_while_a_third_warp_waits_elsewhere() {
    let body = "setp.ge.u32 %p1, %thread, 64; @%p1 bra done; setp.ge.u32 %p1, %thread, 32; @%p1 bra produce;
                bar.sync 1, 64; ld.shared.u32 %r1, [tile]; bar.arrive 2, 64; st.global.u32 [%data], %r1;
                bra done;
                produce: st.shared.u32 [tile], 11; bar.arrive 1, 64; bar.sync 2, 64; st.shared.u32 [tile], 22;
                done: bar.sync 0; ld.shared.u32 %r1, [tile]; st.global.u32 [%data+4], %r1;";
    assert_eq!(results(96, 2, body), [11, 22]);
}

#[test]
fn a_barrier_counts_and_combines_the_threads_that_have_not_exited() {
    let body = "setp.ge.u32 %p1, %thread, 50; @%p1 ret; setp.lt.u32 %p1, %thread, 45;
                bar.red.popc.u32 %r1, 0, %p1; bar.red.and.pred %p2, 0, %p1; bar.red.or.pred %p3, 0, !%p1;
                selp.u32 %r2, 1, 0, %p2; selp.u32 %r3, 1, 0, %p3;
                st.global.v4.u32 [%data], {%r1, %r2, %r3, %r3};";
    assert_eq!(results(128, 3, body), [45, 0, 1]);
}

#[test]
fn a_long_loop_over_volatile_data_is_no_wait_and_keeps_its_warp_whole() {
    let body = "setp.ge.u32 %p1, %thread, 16; @%p1 bra join; mov.u64 %rd1, %own; mov.u32 %r1, 0;
                turn: ld.volatile.global.u32 %r2, [%rd1+128]; add.u64 %rd1, %rd1, 64;
                add.u32 %r1, %r1, %r2; add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, 40; @%p2 bra turn;
                join: activemask.b32 %r9; st.global.u32 [%own], %r9;";
    assert_eq!(outcome(&launch(1, 32, body), 32).unwrap().1, [u32::MAX; 32]);
}
