# Model-written steps for the corporate scenario of xmemory-ai/datasets (MIT). See expressiveness.py.
- write:
  - {op: put, type: Employee, values: {full_name: Alice Smith, job_title: Software Engineer, department: Engineering}}
  - {op: put, type: Company, values: {company_name: Globex Corp, industry: technology}}
  - {op: put, type: Project, values: {project_name: Phoenix, project_start: "2024-11-29"}}
  - {op: link, type: EmploymentRelation, roles: {employee: Alice Smith, company: Globex Corp}}
  - {op: link, type: ProjectAssignment, roles: {employee: Alice Smith, project: Phoenix}}
- write:
  - {op: put, type: Employee, values: {full_name: Bob Johnson, job_title: Product Manager, department: AI innovations}}
  - {op: put, type: Company, values: {company_name: Initech}}
  - {op: link, type: EmploymentRelation, roles: {employee: Bob Johnson, company: Initech}}
- read: &title SELECT ?t { ?e xm:full_name "Alice Smith"; xm:job_title ?t }
- read: &department SELECT ?d { ?e xm:full_name "Alice Smith"; xm:department ?d }
- read: &alices_company SELECT ?n { ?r xm:employee/xm:full_name "Alice Smith"; xm:company/xm:company_name ?n }
- read: &project SELECT ?n { ?r xm:employee/xm:full_name "Alice Smith"; xm:project/xm:project_name ?n }
- read: SELECT ?n { ?e xm:full_name ?n FILTER NOT EXISTS { ?r xm:employee ?e; xm:company/xm:company_name "Initech" } }
- read: >
    SELECT (COUNT(?e) AS ?n) {
      ?e a xm:Employee FILTER NOT EXISTS { ?r xm:employee ?e; xm:project/xm:project_name "Phoenix" } }
- write:
  - {op: put, type: Project, values: {project_name: Phoenix, project_end: "2026-09-03"}}
- read: SELECT ?end { ?p xm:project_name "Phoenix"; xm:project_end ?end }
- write:
  - {op: put, type: Project, values: {project_name: Astra, project_start: "2024-01-15", project_end: "2026-03-03"}}
  - {op: link, type: ProjectAssignment, roles: {employee: Bob Johnson, project: Astra}}
- read: SELECT ?n { VALUES ?n { "Phoenix" "Astra" } ?p xm:project_name ?n; xm:project_start ?s } ORDER BY ?s LIMIT 1
- read: >
    SELECT (COUNT(?p) AS ?n) {
      ?p xm:project_start ?s; xm:project_end ?e FILTER(?s <= "2025-12-31" && ?e >= "2025-01-01") }
- read: SELECT ?n { ?p xm:project_name ?n; xm:project_start ?s FILTER(?s > "2024-03-31") }
- write:
  - {op: put, type: Employee, values: {full_name: Alice Smith, job_title: Senior Software Engineer}}
- read: *title
- write:
  - {op: put, type: Employee, values: {full_name: Alice Smith, department: null}}
- {read: *department, if_empty: no department}
- write:
  - {op: put, type: Company, values: {company_name: Initech, industry: consulting}}
  - {op: unlink, type: EmploymentRelation, roles: {employee: Alice Smith, company: Globex Corp}}
  - {op: link, type: EmploymentRelation, roles: {employee: Alice Smith, company: Initech}}
- read: *alices_company
- read: &companies SELECT ?n { ?c xm:company_name ?n }
- write:
  - {op: unlink, type: ProjectAssignment, roles: {employee: Alice Smith, project: Phoenix}}
- {read: *project, if_empty: no project}
- write:
  - {op: put, type: Company, key: {company_name: Initech}, values: {company_name: Initrode}}
- read: *alices_company
- read: &bobs_company SELECT ?n { ?r xm:employee/xm:full_name "Bob Johnson"; xm:company/xm:company_name ?n }
- write:
  - {op: delete, type: Company, key: {company_name: Initrode}}
- {read: *alices_company, if_empty: unemployed}
- {read: *bobs_company, if_empty: unemployed}
- read: *companies
- write:
  - {op: put, type: Company, values: {company_name: Surge Ltd.}}
  - {op: put, type: Employee, values: {full_name: Alice Smith, job_title: consultant}}
  - {op: link, type: EmploymentRelation, roles: {employee: Alice Smith, company: Surge Ltd.}}
- read: *alices_company
- read: *companies
- read: >
    SELECT ?n {
      ?c xm:company_name ?n FILTER NOT EXISTS { ?r xm:company ?c; xm:employee/xm:full_name "Bob Johnson" } }
- read: SELECT ?n { ?r a xm:EmploymentRelation; xm:employee/xm:full_name ?n }
- read: >
    SELECT ?n { ?alice xm:full_name "Alice Smith" GRAPH xmh:graph {
      [] rdf:subject ?r; rdf:predicate xm:employee; rdf:object ?alice .
      [] rdf:subject ?r; rdf:predicate xm:company; rdf:object ?c .
      [] rdf:subject ?c; rdf:predicate xm:company_name; rdf:object ?n } }
- read: >
    SELECT ?n { ?alice xm:full_name "Alice Smith" GRAPH xmh:graph {
      [] rdf:subject ?initech; rdf:predicate xm:company_name; rdf:object "Initech" .
      [] rdf:subject ?later; rdf:predicate xm:employee; rdf:object ?alice .
      [] rdf:subject ?later; rdf:predicate xm:company; rdf:object ?initech; xmh:from ?joined .
      [] rdf:subject ?earlier; rdf:predicate xm:employee; rdf:object ?alice .
      [] rdf:subject ?earlier; rdf:predicate xm:company; rdf:object ?c; xmh:until ?left .
      [] rdf:subject ?c; rdf:predicate xm:company_name; rdf:object ?n
      FILTER(?left <= ?joined) } } ORDER BY DESC(?left) LIMIT 1
