#include "trainer/parallel/gloo_declarations.h"
