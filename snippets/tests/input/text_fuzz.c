/* Detection, encodings, hex, tables and the framing of JSON. The first byte picks the settings. */
#include "snippets/tests/input/reading.h"

FM_FUZZ_SEEDS(
	"0488b07\n48 8B 07 # load\n0x48, 0x8b, 0x07\n\\x90\n// none\nb'\\x50'\n",
	"0488b07,0.5\n,0.08\n90,10\n4.89E+05,1\nTotal,2\n", "048,8b,07\n90,c3\n",
	"0\xef\xbb\xbfsep=;\r\nTitle\r\n\r\nid;hex;note\r\n;;(ms)\r\na;=\"90\";\"x\"\"\r\ny\"\r\n",
	"0| n | code |\n|---|---|\n| caf\xe9 | `4889e5` |\n", "0id,asm\na,nop\n",
	"0[{\"hex\":\"90\"},\n {\n\"hex\":\"50\",\"x\":\"}\\\"\"}]\n",
	"0{\"hex\":\"90\"}\n{\n \"asm\": \"nop\"\n}\n{\"hex\":\n", "0\xff\xfe\x41\x42\x3d\xd8",
	"1name\tblock\nf\t5053\ng\t5053\n", "2a,90\nb,c3\n", "390,90\n", "4\xc3\xf3,90\n",
	"000000000  50 51  |PQ|\n*\n00000006\n", "000000000: 488b 07  H..\n",
	"0# hex n\n488b07 50\n90 0.5\n", "0n,what\n#1,\"inc %rax\"\n//a,nop\n",
	"0[\"488b07\", {\"hex\":\"90\",\"n\":18446744073709551615}]", "5\x48\x8b\x07")

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const settings[8][5] = {
		{ NULL },
		{ "column", "block", "unique", "true" },
		{ "column", "2", "input-format", "csv" },
		{ "input-format", "hex" },
		{ "encoding", "GBK", "input-format", "csv" },
		{ "input-format", "raw" },
		{ "input-format", "jsonl" },
		{ "input-format", "tsv" },
	};
	if (size)
		fm_fuzz_read(data + 1, size - 1, settings[data[0] % FM_LENGTH(settings)]);
	return 0;
}
