import {
  BadRequestException,
  Get,
  HttpCode,
  HttpStatus,
  Param,
  ParseIntPipe,
  Post,
  Query,
  Req,
  Res,
  UploadedFile,
  UseInterceptors,
} from '@nestjs/common';
import type { Request, Response } from 'express';
import { AdminController } from '../../../core/index.js';
import { type Page, PageQuery } from '../../shared/index.js';
import type { DryRun } from './dry-run.js';
import type { ImportProblem } from './import-problem.entity.js';
import type { ProductImport } from './product-import.entity.js';
import { DryRunQuery, ProblemQuery, UploadQuery } from './product-import.input.js';
import { ProductImportManager } from './product-import.manager.js';
import { ProductUploadInterceptor } from './product-upload.interceptor.js';
import { ProductUploadManager, type Upload, type WaitingUpload } from './product-upload.manager.js';

@AdminController('eshop/imports')
export class ProductImportAdmin {
  constructor(
    private readonly imports: ProductImportManager,
    private readonly uploads: ProductUploadManager,
  ) {}

  @Get()
  list(@Query() query: PageQuery): Promise<Page<ProductImport>> {
    return this.imports.list(query);
  }

  @Post()
  @UseInterceptors(ProductUploadInterceptor)
  async upload(
    @Query() { source }: UploadQuery,
    @Req() request: Request,
    @Res({ passthrough: true }) response: Response,
    @UploadedFile() file?: Upload,
  ): Promise<ProductImport | WaitingUpload> {
    const result = await this.uploads.import(onlyFile(request, file), source);
    if (result.status === 'waiting') response.status(HttpStatus.ACCEPTED);
    return result;
  }

  @Post('dry-run')
  @HttpCode(HttpStatus.OK)
  @UseInterceptors(ProductUploadInterceptor)
  dryRun(
    @Query() { source, limit }: DryRunQuery,
    @Req() request: Request,
    @UploadedFile() file?: Upload,
  ): Promise<DryRun> {
    return this.uploads.dryRun(onlyFile(request, file), source, limit);
  }

  @Get(':id/problems')
  listProblems(@Param('id', ParseIntPipe) id: number, @Query() query: ProblemQuery): Promise<Page<ImportProblem>> {
    return this.imports.listProblems(id, query, query.kind);
  }
}

/** A field such as `source` or `dryRun` that was passed over would import the file in a way that nobody meant. */
function onlyFile(request: Request, file?: Upload): Upload {
  if (file && Object.keys(request.body as object).length === 0) return file;
  throw new BadRequestException('Send multipart/form-data with the one field "file". Name its source with ?source=.');
}
