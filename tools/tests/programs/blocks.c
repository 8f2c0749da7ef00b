/* Compiled in many ways, to be cut into blocks. */
int counter = 5;
long cell = 0x77770000;
long *pointer = &cell;
extern long elsewhere;

void report(int value);
int bump(void);
long chase(void);
long fetch(void);
int choose(int kind, int value);

int bump(void)
{
	return ++counter;
}

long chase(void)
{
	return *(long *)*pointer;
}

long fetch(void)
{
	return elsewhere;
}

int choose(int kind, int value)
{
	switch (kind) {
	case 0:
		value += 0x1111;
		__attribute__((fallthrough));
	case 1:
		value ^= 0x2222;
		__attribute__((fallthrough));
	case 2:
		value *= 0x3333;
		__attribute__((fallthrough));
	case 3:
		report(value);
		__attribute__((fallthrough));
	case 4:
		value |= 0x4444;
		break;
	default:
		break;
	}
	return value;
}
