// Go's runtime needs ProcessPrng, which Wine 8 lacks. SystemFunction036 is
// advapi32's name for RtlGenRandom.
__declspec(dllimport) unsigned char SystemFunction036(void *buffer, unsigned long length);

__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long length) {
	return SystemFunction036(buffer, (unsigned long)length);
}
