/* A program on NVIDIA's runtime. Its first call makes the runtime look up the whole driver. */
#include <stdio.h>

int cudaGetDeviceCount(int *count);

int main(void)
{
    int count = 0;

    printf("result %d\n", cudaGetDeviceCount(&count));
    return 0;
}
