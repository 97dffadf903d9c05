/* Wine 8 has no bcryptprimitives.dll, from which wheels that are built with Rust get random bytes. */
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
  return RtlGenRandom(data, size) ? TRUE : FALSE;
}
