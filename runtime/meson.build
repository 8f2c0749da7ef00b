runtime = declare_dependency()
