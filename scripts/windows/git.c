/* A git.exe for Wine that runs this machine's git, so that the tests need no Git for Windows.
 *
 * Wine can start a Linux program, but can neither wait for it nor give it a pipe. So the command,
 * its three streams and its exit status go through files. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static wchar_t stem[MAX_PATH];

static wchar_t *named(const wchar_t *suffix) {
  static wchar_t name[MAX_PATH];
  swprintf(name, MAX_PATH, L"%ls.%ls", stem, suffix);
  return name;
}

/* Writes one quoted word of a shell command. A path on a drive becomes its Linux form. */
static void word(FILE *script, const wchar_t *text) {
  static char utf8[1 << 17];
  char *(*to_linux)(const wchar_t *) =
      (void *)GetProcAddress(GetModuleHandleA("kernel32"), "wine_get_unix_file_name");
  const char *path = text[0] && text[1] == ':' ? to_linux(text) : NULL;
  WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, sizeof utf8, NULL, NULL);
  fputs(" '", script);
  for (const char *each = path ? path : utf8; *each; each++)
    *each == '\'' ? fputs("'\\''", script) : fputc(*each, script);
  fputc('\'', script);
}

static void copy(FILE *from, FILE *to) {
  _setmode(_fileno(from), _O_BINARY);
  _setmode(_fileno(to), _O_BINARY);
  for (int byte; (byte = fgetc(from)) != EOF;) fputc(byte, to);
  fclose(from);
  fclose(to);
}

int wmain(int count, wchar_t **arguments) {
  wchar_t folder[MAX_PATH], command[2 * MAX_PATH];
  swprintf(stem, MAX_PATH, L"Z:/tmp/chatledger-git-%lu-%lu", GetCurrentProcessId(), GetTickCount());
  GetCurrentDirectoryW(MAX_PATH, folder);

  FILE *script = _wfopen(named(L"sh"), L"wb"), *input = _wfopen(named(L"in"), L"wb");
  int reads_input = 0;
  fputs("cd", script);
  word(script, folder);
  fputs("; /usr/bin/git", script);
  for (int n = 1; n < count; n++) {
    word(script, arguments[n]);
    reads_input |= !wcscmp(arguments[n], L"-");
  }
  fputs(" <$1.in >$1.out 2>$1.err; echo $? >$1.new; /bin/mv $1.new $1.status\n", script);
  fclose(script);
  reads_input ? copy(stdin, input) : (void)fclose(input);

  STARTUPINFOW startup = {sizeof startup};
  PROCESS_INFORMATION process;
  swprintf(command, 2 * MAX_PATH, L"sh %ls.sh %ls", stem + 2, stem + 2);
  if (!CreateProcessW(L"Z:\\bin\\sh", command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process))
    return 127;

  FILE *ended;
  int status = 127;
  while (!(ended = _wfopen(named(L"status"), L"r"))) Sleep(5);
  fscanf(ended, "%d", &status);
  fclose(ended);
  copy(_wfopen(named(L"out"), L"rb"), stdout);
  copy(_wfopen(named(L"err"), L"rb"), stderr);
  const wchar_t *suffixes[] = {L"sh", L"in", L"out", L"err", L"status"};
  for (int n = 0; n < 5; n++) _wremove(named(suffixes[n]));
  return status;
}
