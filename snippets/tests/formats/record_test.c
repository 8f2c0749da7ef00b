/* Records are stored for years, so their bytes are spelt out here. */
#include <inttypes.h>

#include "snippets/formats/json.h"
#include "snippets/tests/formats/fixture.h"

static void assert_round_trip(const char *record)
{
	assert_succeeds(read_record(record));
	assert_json(written_as(FM_FORMAT_JSONL), record);
}

TEST(a_success_of_schema_1_survives)
{
	assert_round_trip(
		"{'schema':1,'index':0,'id':'t:1','hex':'488b07','status':'ok','target':'native',"
		"'cpu':'AuthenticAMD-25-17','repetition_mode':'duplicate','repeats':10000,"
		"'code_address':'0x2b0000000000','registers':{'rdi':'0x12345600'},"
		"'loop_register':'r15','memory':[{'name':'m0','size':4096,'fill':'00563412'}],"
		"'mappings':[{'address':'0x12345000','size':4096,'memory':'m0'}],"
		"'deterministic':true}\n");
}

TEST(every_field_of_schema_1_survives)
{
	assert_round_trip(
		"{'schema':1,'index':0,'id':'t:1','hex':'488b18','status':'non-canonical',"
		"'message':'why','fault':{'offset':2,'repeat':7,'instruction':'movq (%rax), %rbx',"
		"'address':'0xdead000000000000','access':'read','signal':'SIGSEGV','origin':0},"
		"'repaired_hex':'90488b18','changes':[{'offset':0,'kind':'k','description':'d'}],"
		"'target':'exegesis','cpu':'c','repetition_mode':'middle-half-loop','repeats':40,"
		"'loop_body_size':8,'unroll':4,'max_repeats':7,'code_address':'0x10000',"
		"'registers':{'rax':'0xffffffffffffffff','rflags':'0x602','fs_base':'0x20000',"
		"'k1':'0xff','st0':'0x3fff8000000000000000','ymm3':'"
		"0x100000000000000000000000000000000'},"
		"'pinned':['rax','ymm3'],'loop_register':'r8',"
		"'memory':[{'name':'m0','size':8192,'fill':'01'}],"
		"'mappings':[{'address':'0x20000','size':8192,'memory':'m0','slack':true},"
		"{'address':'0x30000','size':8192,'memory':'m0','pinned':true}],"
		"'warnings':['a: b','c: d'],'deterministic':false}\n");
}

TEST(columns_come_last)
{
	assert_succeeds(read_record("{}"));
	assert_succeeds(fm_snippet_add_column(&snippet, "a", "1", &error));
	assert_succeeds(fm_snippet_add_column(&snippet, "b", "", &error));
	assert_json(strstr(written_as(FM_FORMAT_JSONL), "\"columns"),
		    "'columns':{'a':'1','b':''}}\n");
}

TEST(records_may_be_written_by_hand)
{
	assert_succeeds(read_record("{'registers':{'RDI':4096,'rax':-1},'later_field':[],"
				    "'mappings':[{'address':131072,'size':100}],'fault':null}"));
	assert_int_equal(fm_state_integer(&annotation.state, FM_RDI), 4096);
	assert_int_equal(fm_state_integer(&annotation.state, FM_RAX), UINT64_MAX);
	assert_int_equal(fm_state_page_count(&annotation.state), 1);
	assert_non_null(fm_state_mapping_at(&annotation.state, 0x20fff));
}

static const struct fm_mapping *mapping_at(uint64_t address)
{
	const struct fm_mapping *mapping = fm_state_mapping_at(&annotation.state, address);
	assert_succeeds(mapping);
	return mapping;
}

static uint8_t byte_at(uint64_t address)
{
	const struct fm_mapping *mapping = mapping_at(address);
	uint8_t byte;
	fm_memory_expand(&annotation.state.memories.items[mapping->memory],
			 address - mapping->address, &byte, 1);
	return byte;
}

TEST(a_mapping_shows_the_start_of_its_memory_or_repeats_it)
{
	assert_succeeds(read_record("{'memory':[{'name':'m','size':8192,'fill':'010203'}],"
				    "'mappings':[{'address':'0x20000','size':4096,'memory':'m'},"
				    "{'address':'0x30000','size':12288,'memory':'m'}]}"));
	assert_int_equal(fm_state_page_count(&annotation.state), 4);
	assert_int_equal(byte_at(0x31000), 1 + 4096 % 3);
	assert_int_equal(byte_at(0x32000), 1);
	assert_int_equal(mapping_at(0x20000)->memory, mapping_at(0x32000)->memory);
	assert_int_not_equal(mapping_at(0x20000)->memory, mapping_at(0x31000)->memory);
}

TEST(a_bad_record_names_its_field)
{
	static const char *const cases[][2] = {
		{ "[]", "a record must be a JSON object" },
		{ "{'schema':2}", "schema: this version reads 1, not 2" },
		{ "{'repeats':-1}", "repeats: must be a whole number from 0 to 4000000000" },
		{ "{'unroll':0}", "unroll: must not be 0" },
		{ "{'registers':[]}", "registers: must be an object" },
		{ "{'registers':{'rax':1.5}}",
		  "registers.rax: must be a number, such as \"0x20000\"" },
		{ "{'registers':{'xmm0':1,'ymm0':1}}",
		  "registers.ymm0: the register is listed under two names" },
		{ "{'code_address':4096}", "code_address: must be 0x10000 or above" },
		{ "{'memory':[{'name':'m'},{'name':'m'}]}", "memory[1]: 'm' is defined twice" },
		{ "{'mappings':[{'size':1}]}", "mappings[0]: no address" },
		{ "{'mappings':[{'address':0,'memory':'m'}]}",
		  "mappings[0]: no memory is named 'm'" },
		{ "{'mappings':[{'address':1}]}", "mappings[0]: address 0x1 is not page-aligned" },
		{ "{'mappings':[{'address':4096,'size':8192},{'address':8192}]}",
		  "mappings[1]: the mapping at 0x2000 overlaps another" },
		{ "{'mappings':[{'address':8192},{'address':4096,'size':8192}]}",
		  "mappings[0]: the mapping at 0x2000 overlaps another" },
		{ "{'fault':{'signal':'11'}}",
		  "fault: signal: '11' is not a name such as SIGSEGV" },
		{ "{'warnings':[1]}", "warnings[0]: must be a string" },
	};
	for (size_t i = 0; i < FM_LENGTH(cases); i++)
		assert_fails(read_record(cases[i][0]), cases[i][1]);
}

TEST(a_short_record_cannot_take_gigabytes)
{
	const uint64_t fill_size = 256 << 10;
	FM_AUTO_BUFFER struct fm_buffer text = { 0 };
	fm_buffer_printf(&text,
			 "{'memory':[{'name':'m','size':'0x40000000','fill':'%0*d'}],'mappings':[",
			 (int)(2 * fill_size), 0);
	for (uint64_t i = 1; i < 300; i++)
		fm_buffer_printf(&text, "{'address':%" PRIu64 ",'size':%" PRIu64 ",'memory':'m'},",
				 i << 32, i * fill_size);
	fm_buffer_text(&text, "{'address':0}]}");
	assert_fails(read_record(text.data), "mappings: too many sizes for so long a fill");
}

TEST(any_bytes_make_a_valid_string)
{
	fm_buffer_truncate(&out, 0);
	fm_json_string(&out, "\"\\\n\x1b \xc3\xa9 \xff \xc0\x80 \xed\xa0\x80 \xe2\x80\xa8 \xe2");
	assert_string_equal(out.data, "\"\\\"\\\\\\n\\u001b \xc3\xa9 \\ufffd \\ufffd\\ufffd "
				      "\\ufffd\\ufffd\\ufffd \\u2028 \\ufffd\"");
}

TEST(gematria_gets_signed_registers_and_32_bit_fills)
{
	assert_succeeds(read_record(
		"{'hex':'3b31','target':'gematria','loop_register':'rdx',"
		"'registers':{'rcx':'0x15000','rsi':-2},'memory':[{'name':'m','fill':'08f0'}],"
		"'mappings':[{'address':'0x15000','memory':'m'}]}"));
	assert_json(written_as(FM_FORMAT_GEMATRIA),
		    "{'Hex':'3b31','LoopRegister':'RDX','RegisterDefinitions':["
		    "{'Register':'RCX','Value':86016},{'Register':'RSI','Value':-2},"
		    "{'Register':'EFLAGS','Value':514}],"
		    "'MemoryDefinitions':[{'Name':'m0','Size':4096,'Value':4027117576}],"
		    "'MemoryMappings':[{'Address':86016,'Value':'m0'}]}");
}

TEST(tools_get_only_states_that_were_made_for_them)
{
	assert_succeeds(read_record("{'hex':'90','status':'unsupported','target':'gematria'}"));
	assert_string_equal(written_as(FM_FORMAT_GEMATRIA), "");
	assert_string_equal(written_as(FM_FORMAT_EXEGESIS), "");
	assert_succeeds(read_record("{'hex':'90'}"));
	assert_fails(fm_format_write(FM_FORMAT_EXEGESIS, llvm, &snippet, &annotation, &out, &error),
		     "the exegesis format needs the exegesis target, not native");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_success_of_schema_1_survives),
		cmocka_unit_test(every_field_of_schema_1_survives),
		cmocka_unit_test(columns_come_last),
		cmocka_unit_test(records_may_be_written_by_hand),
		cmocka_unit_test(a_mapping_shows_the_start_of_its_memory_or_repeats_it),
		cmocka_unit_test(a_bad_record_names_its_field),
		cmocka_unit_test(a_short_record_cannot_take_gigabytes),
		cmocka_unit_test(any_bytes_make_a_valid_string),
		cmocka_unit_test(gematria_gets_signed_registers_and_32_bit_fills),
		cmocka_unit_test(tools_get_only_states_that_were_made_for_them),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
