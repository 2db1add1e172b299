// Leaves work in flight, and then ends or forks as its argument says.
//
// usage: lifecycle exit | abort | fork
#include "../../examples/common.h"

#include <sys/wait.h>
#include <unistd.h>

__global__ void slow() {
    for (const long long start = clock64(); clock64() - start < 50'000;) {
    }
}

__global__ void quick() {
    printf("quick ran\n");
}

struct LaunchesAtExit {
    ~LaunchesAtExit() { quick<<<1, 1>>>(); }
};

int main(int argc, char** argv) {
    const std::string action = argc > 1 ? argv[1] : "";
    cudaStream_t first, second;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    slow<<<1, 1, 0, first>>>();
    if (action == "exit") {
        static LaunchesAtExit last;
    } else if (action == "abort") {
        quick<<<1, 1, 0, second>>>();
        CHECK(cudaStreamSynchronize(second));
        std::abort();
    } else if (action == "fork") {
        if (fork() == 0)
            return cudaDeviceSynchronize();
        int status = 0;
        wait(&status);
        expect("the child is refused", WEXITSTATUS(status) == cudaErrorInitializationError);
    }
    return exit_status;
}
