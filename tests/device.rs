//! The device as a Rust library: ordering, simulated time, modules, memory and failures.

use warpsim::config::{self, Mode};
use warpsim::device::{
    Arguments, Device, Error, Function, Image, LaunchConfig, MemoryKind, Module, Region, Settings,
    Stream, StreamOptions,
};

/// `append` adds a decimal digit to a word, and `look_up` stores `table[1] + base`.
const PTX: &str = "
    .version 6.5
    .target sm_70
    .address_size 64
    .const .u32 unused = 1;
    .const .u32 table[3] = {10, 20};
    .global .u32 base = 3;
    .global .u64 pointer = generic(base);

    .visible .entry append(.param .u64 word, .param .u32 digit) {
        .reg .u32 %r<2>;
        .reg .u64 %word;
        ld.param.u64 %word, [word];
        ld.param.u32 %r0, [digit];
        ld.global.u32 %r1, [%word];
        mad.lo.u32 %r1, %r1, 10, %r0;
        st.global.u32 [%word], %r1;
        ret;
    }

    .visible .entry look_up(.param .u64 word) {
        .reg .u32 %r<2>;
        .reg .u64 %word, %base;
        ld.param.u64 %word, [word];
        ld.const.u32 %r0, [table+4];
        ld.global.u64 %base, [pointer];
        ld.u32 %r1, [%base];
        add.u32 %r0, %r0, %r1;
        st.global.u32 [%word], %r0;
        ret;
    }

    .visible .entry unknown() {
        frobnicate;
    }";

const NON_BLOCKING: StreamOptions = StreamOptions {
    non_blocking: true,
    priority: 0,
};

struct Bench {
    gpu: Device,
    module: Module,
    append: Function,
    word: u64,
}

impl Bench {
    fn new(change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::new(config::preset("titan-v").unwrap());
        change(&mut settings);
        let mut gpu = Device::new(settings);
        let module = gpu.load(Image::Ptx(PTX.into()), "test").unwrap();
        Self {
            append: gpu.function(module, "append").unwrap(),
            word: gpu.allocate(4, MemoryKind::Device).unwrap(),
            module,
            gpu,
        }
    }

    fn append_to(&mut self, word: u64, stream: Stream, digit: u32) -> Result<(), Error> {
        let config = LaunchConfig {
            stream,
            ..LaunchConfig::linear(1, 1)
        };
        let arguments = Arguments::Each(&[&word.to_le_bytes(), &digit.to_le_bytes()]);
        self.gpu.launch(self.append, config, arguments)
    }

    fn append(&mut self, stream: Stream, digit: u32) {
        self.append_to(self.word, stream, digit).unwrap();
    }

    fn look_up(&mut self, module: Module) -> u32 {
        let kernel = self.gpu.function(module, "look_up").unwrap();
        let arguments = Arguments::Packed(&self.word.to_le_bytes());
        let config = LaunchConfig::linear(1, 1);
        self.gpu.launch(kernel, config, arguments).unwrap();
        self.read(self.word)
    }

    fn read(&mut self, address: u64) -> u32 {
        let mut bytes = [0; 4];
        self.gpu.read(address, &mut bytes).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// Whether the second of two launches starts before the first has ended.
    fn overlaps(&mut self, first: Stream, second: Stream) -> bool {
        self.append(first, 0);
        self.append(second, 0);
        self.gpu.synchronize().unwrap();
        let [first, second] = self.gpu.launches().last_chunk().unwrap();
        second.start_cycle.unwrap() < first.start_cycle.unwrap() + first.cycles.unwrap()
    }
}

#[test]
fn time_passes_only_while_the_caller_waits() {
    let mut bench = Bench::new(|_| ());
    bench.append(Stream::DEFAULT, 1);
    assert_eq!((bench.gpu.now(), bench.gpu.launches().len()), (0, 0));
    while !bench.gpu.query_stream(Stream::DEFAULT).unwrap() {}
    assert_eq!(bench.gpu.launches()[0].cycles, Some(bench.gpu.now()));
}

#[test]
fn the_default_stream_is_ordered_with_blocking_streams_alone() {
    let mut bench = Bench::new(|_| ());
    let [a, b] = [StreamOptions::default(); 2].map(|options| bench.gpu.create_stream(options));
    let apart = bench.gpu.create_stream(NON_BLOCKING);
    let default = Stream::DEFAULT;
    let pairs = [(a, a), (a, default), (default, a), (a, b), (default, apart)];
    let overlaps = pairs.map(|(first, second)| bench.overlaps(first, second));
    assert_eq!(overlaps, [false, false, false, true, true]);
}

#[test]
fn cold_launches_take_turns_and_each_reads_the_dram() {
    let mut bench = Bench::new(|settings| settings.cold = true);
    let [a, b] = [NON_BLOCKING; 2].map(|options| bench.gpu.create_stream(options));
    assert!(!bench.overlaps(a, b));
    let launches = bench.gpu.launches();
    let dram = |index: usize| launches[index].counters.unwrap().dram.read_bytes;
    assert!(dram(0) > 0 && dram(0) == dram(1));
}

#[test]
fn events_order_streams_even_after_both_are_destroyed() {
    for mode in [Mode::Timing, Mode::Functional] {
        let mut bench = Bench::new(|settings| settings.mode = mode);
        let [a, b] = [NON_BLOCKING; 2].map(|options| bench.gpu.create_stream(options));
        let event = bench.gpu.create_event(false);
        bench.append(a, 1);
        bench.append(a, 2);
        bench.gpu.record_event(event, a).unwrap();
        bench.gpu.wait_event(b, event).unwrap();
        bench.gpu.destroy_event(event).unwrap();
        bench.gpu.destroy_stream(a).unwrap();
        bench.append(b, 3);
        bench.gpu.synchronize_stream(b).unwrap();
        assert_eq!(bench.read(bench.word), 123);
    }
}

#[test]
fn a_copy_takes_the_time_of_the_host_link() {
    let Bench { mut gpu, .. } = Bench::new(|_| ());
    let buffer = gpu.allocate(96_000, MemoryKind::Device).unwrap();
    let [start, end] = [true; 2].map(|timed| gpu.create_event(timed));
    gpu.record_event(start, Stream::DEFAULT).unwrap();
    gpu.write(buffer, &[1; 96_000]).unwrap();
    gpu.record_event(end, Stream::DEFAULT).unwrap();
    // 2,400 cycles to start and 10 bytes a cycle, at 1,200 MHz.
    assert_eq!(gpu.elapsed_seconds(start, end).unwrap(), 1e-5);
}

#[test]
fn a_full_queue_makes_the_caller_wait() {
    let mut bench = Bench::new(|settings| settings.mode = Mode::Functional);
    (0..1100).for_each(|_| bench.append(Stream::DEFAULT, 0));
    assert!((1..1100).contains(&bench.gpu.launches().len()));
}

#[test]
fn variables_start_with_their_initializers() {
    let mut bench = Bench::new(|_| ());
    assert_eq!(bench.look_up(bench.module), 23);
    let (table, size) = bench.gpu.variable(bench.module, "table").unwrap();
    assert_eq!((size, bench.read(table + 8)), (12, 0));
    assert!(bench.gpu.free(table).is_err());
}

#[test]
fn a_large_registered_module_is_not_read_until_it_is_used() {
    let mut bench = Bench::new(|_| ());
    let padding = " ".repeat(1 << 20);
    let broken = Image::Ptx(format!("}}{padding}"));
    let broken = bench.gpu.register(broken, "test");
    let promised = bench.gpu.variable_address(broken, "anything").unwrap();
    let refusal = bench.gpu.write(promised, &[0]);
    assert!(matches!(refusal, Err(Error::UnsupportedPtx(_))));

    let sound = Image::Ptx(format!("{PTX}{padding}"));
    let sound = bench.gpu.register(sound, "test");
    let [base, table] =
        ["base", "table"].map(|name| bench.gpu.variable_address(sound, name).unwrap());
    bench.gpu.write(table + 4, &[50]).unwrap();
    assert_eq!(bench.gpu.variable(sound, "base").unwrap(), (base, 4));
    assert_eq!(bench.look_up(sound), 53);
}

#[test]
fn capacity_is_that_of_the_dram() {
    let Bench { mut gpu, .. } = Bench::new(|_| ());
    let most = gpu.allocate(11 << 30, MemoryKind::Device).unwrap();
    let refusal = gpu.allocate(1 << 30, MemoryKind::Device);
    assert!(matches!(refusal, Err(Error::OutOfMemory { .. })));
    assert!(gpu.allocate(u64::MAX, MemoryKind::Pinned).is_err());
    gpu.free(most).unwrap();
    assert_eq!(gpu.allocate(1 << 30, MemoryKind::Device).unwrap(), most);
}

#[test]
fn a_fill_stays_inside_its_allocation() {
    let mut bench = Bench::new(|_| ());
    let mut fill =
        |len| (bench.gpu).fill(Stream::DEFAULT, Region::linear(bench.word, len), &[1, 2]);
    assert!(matches!(fill(6), Err(Error::OutOfRange { .. })));
    fill(4).unwrap();
    assert_eq!(bench.read(bench.word), 0x0201_0201);
}

#[test]
fn a_refused_launch_is_recorded_and_does_not_stick() {
    let mut bench = Bench::new(|_| ());
    let unknown = bench.gpu.function(bench.module, "unknown").unwrap();
    let refusal = (bench.gpu).launch(unknown, LaunchConfig::linear(1, 1), Arguments::Each(&[]));
    assert!(refusal.unwrap_err().to_string().contains("frobnicate"));
    let refusal = (bench.gpu).launch(
        bench.append,
        LaunchConfig::linear(1, 1),
        Arguments::Each(&[]),
    );
    assert!(refusal.unwrap_err().to_string().contains("[8, 4]"));
    bench.append(Stream::DEFAULT, 7);
    assert_eq!(bench.read(bench.word), 7);
    assert_eq!(bench.gpu.failed_launches().len(), 2);
}

#[test]
fn a_fault_names_the_nearest_allocation_and_sticks_until_a_reset() {
    for mode in [Mode::Timing, Mode::Functional] {
        let mut bench = Bench::new(|settings| settings.mode = mode);
        let wild = bench.word + 4 + (8 << 20);
        bench.append(Stream::DEFAULT, 1);
        bench.append_to(wild, Stream::DEFAULT, 2).unwrap();
        bench.append(Stream::DEFAULT, 3);
        let message = bench.gpu.synchronize().unwrap_err().to_string();
        let place = "8388608 bytes past the end of the 4-byte allocation";
        assert!(message.contains(place), "{message}");
        assert_eq!(bench.gpu.launches().len(), 1);
        assert_eq!(bench.gpu.failed_launches().len(), 2);
        assert!(bench.gpu.allocate(4, MemoryKind::Device).is_err());
        bench.gpu.reset();
        assert!(bench.gpu.allocate(4, MemoryKind::Device).is_ok());
    }
}
